# @package _global_
defaults:
  - /detector: all
  - /scenario: appearance
  - /fusion: null
  - /penalties: thesis

task: curve
thresholds: null # null finds the best threshold and draws the curve around it
estimator: auto
