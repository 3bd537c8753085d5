# @package _global_
defaults:
  - /detector: all
  - /scenario: appearance

task: curve
thresholds: null # null finds the best threshold and draws the curve around it
estimator: auto
penalties:
  interference: 0.5
  waste: 0.14
