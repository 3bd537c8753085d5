defaults:
  - /source@_here_
  - _self_

_target_: quicksense.engine.Appearance
snr_db: 0
p: 0.005
horizon: 1000
