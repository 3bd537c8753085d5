# @package _global_
defaults:
  - /detector: cusum
  - /scenario: appearance
  - /fusion: null

task: false_alarms
thresholds: ???
estimator: auto # or plain, exact
method: auto # or exact, simulation
