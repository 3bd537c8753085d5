# @package _global_
# The best threshold of each change detector.
defaults:
  - override /task: tune
  - override /detector: all

precision: 0.005

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      scenario.p: 0.005,0.05
      scenario.snr_db: -10,-5,0,5
