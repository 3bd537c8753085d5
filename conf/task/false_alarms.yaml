# @package _global_
defaults:
  - /detector: cusum
  - /scenario: appearance

task: false_alarms
thresholds: ???
method: auto # or exact, simulation
