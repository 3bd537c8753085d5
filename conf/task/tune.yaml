# @package _global_
defaults:
  - /detector: cusum
  - /scenario: appearance
  - /fusion: null
  - /penalties: thesis

task: tune
method: auto # or grid, gradient, exact; with realizations or estimator set, auto simulates
estimator: auto
save_as: null # a name under which later commands find the tuned detector

# Set one of these to meet it, in place of minimising the penalty.
target:
  dfa: null
  pfa: null
  mtfa: null

# For method=gradient. null takes the default of optim.tune.
start: null
parameters: null
steps: null
step_realizations: null
learning_rate: null
