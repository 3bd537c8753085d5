# @package _global_
# The best fixed threshold under Rayleigh fading.
defaults:
  - override /task: tune
  - override /detector: glr
  - override /scenario: rayleigh

precision: 0.01

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      scenario.snr_db: -5,0,5
