# @package _global_
# The best frame and threshold against the SNR, with Figures 4.14 and 4.15.
defaults:
  - override /task: joint

figures: true
two_thresholds: false

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      scenario.snr_db: 0,5,10,15
