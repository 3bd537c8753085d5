# @package _global_
# The best frame against the SNR, at a threshold of 3.5.
defaults:
  - override /task: joint

thresholds: 3.5

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      scenario.snr_db: 0,5,10,20
