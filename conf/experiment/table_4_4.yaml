# @package _global_
# The best frame and threshold against p, with Figures 4.16 and 4.17.
defaults:
  - override /task: joint

figures: true
two_thresholds: false

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      scenario.p: 0.001,0.003,0.007,0.01
