# @package _global_
# Figures 3.2 to 3.5, 3.10 and 3.11: delay against false alarms, and penalty against threshold.
defaults:
  - override /task: curve

precision: 0.01
figures: true

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      scenario.snr_db: -10,-5,0,5
