# @package _global_
# Pd against the SNR for each share of measurements, with energy detection after recovery.
defaults:
  - override /task: roc
  - override /detector: recovered_energy
  - override /scenario: sparse

pfa: 0.01
realizations: 2500
snr_db: [-10, -5, 0, 2, 5]
detector:
  matrix: chebyshev
scenario:
  noise: spikes_only
figures: true

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      detector.ratio: 0.3,0.5
