defaults:
  - /source@_here_
  - _self_

_target_: quicksense.engine.Appearance
snr_db: 0
p:
  _target_: quicksense.engine.mobile_change_probability
  speed_kmh: 30
  distance_m: 83
  period_s: 0.05
horizon: 1000
