# @package _global_
defaults:
  - /detector: cusum
  - /scenario: appearance
  - /fusion: null

task: operating
mtfa: [1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9] # mean times to false alarm, in samples
quantiles: [0.5, 0.9, 0.99] # of the delay
deadline: null # in samples; adds the chance of an alarm within it
