# @package _global_
# The best frame against p, at a threshold of 3.5.
defaults:
  - override /task: joint

thresholds: 3.5

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      scenario.p: 0.001,0.003,0.005,0.007,0.01
