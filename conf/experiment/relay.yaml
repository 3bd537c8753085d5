# @package _global_
# Misses against false alarms in the relay network, with 4 and 8 pilots.
defaults:
  - override /task: roc
  - override /detector: relay
  - override /scenario: relay

realizations: 50000
figures: true

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      scenario.pilots: 4,8
      scenario.snr_db: -5,-3
