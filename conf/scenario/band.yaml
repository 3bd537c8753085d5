defaults:
  - /source@_here_
  - _self_

_target_: quicksense.engine.Band
snr_db: -10
samples: 100
shared_waveform: true
admissible_db: null
weak_signal: true
