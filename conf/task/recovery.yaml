# @package _global_
defaults:
  - /solver: fast_laplace
  - /matrix: gaussian
  - /scenario: spikes

task: recovery
measurements: null # a list or a range such as 100..250..25; null takes 26 to 50% of the length

# Set either to recover with a chaotic matrix whose parameters are wrong.
assumed:
  r: null
  start: null
