# @package _global_
# Hard, soft, learned and Hopfield fusion, with a local false-alarm rate of 0.1.
defaults:
  - override /task: roc
  - override /detector: matched_filter
  - override /scenario: cooperative

thresholds: 1.2815516
own_thresholds: true
max_se: 0.001

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      scenario.fading: none,rayleigh
      fusion: or,majority,and,chair_varshney,hopfield,clamped_hopfield,likelihood,neural
