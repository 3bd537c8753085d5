defaults:
  - band
  - _self_

snr_db: -12
gains_db: [-10, -6, -3, 0]
samples: 50
signal: bpsk
