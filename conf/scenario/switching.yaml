defaults:
  - /source@_here_
  - _self_

_target_: quicksense.engine.Switching
snr_db: 5
p: 0.003 # the chance per sample that the primary user comes
p_off: null # that it leaves; null is p
horizon: 2500
