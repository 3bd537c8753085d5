# @package _global_
# Figures 3.16 to 3.40: SNR estimates, and adaptive against fixed thresholds.
defaults:
  - override /task: adaptive

true_snr_db: [-10, -5, 0, 5, 10]
precision: 0.02
