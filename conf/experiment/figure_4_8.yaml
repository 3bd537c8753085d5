# @package _global_
# Figures 4.7 to 4.9: the sensing times that suit a range of SNRs, in frames of 50.
defaults:
  - override /task: joint

frame: 50
thresholds: 3.5
estimator: exact
robust:
  snr_db: 3..15
