# @package _global_
# Pd against the share of measurements, with the covariance detector after recovery.
defaults:
  - override /task: roc
  - override /detector: recovered_covariance

pfa: 0.1
realizations: 1000
detector:
  matrix: toeplitz
scenario:
  samples: 512
  signal: bpsk
  snr_db: 0

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      detector.ratio: 0.0625,0.125,0.25,0.5
