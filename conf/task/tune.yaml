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
# With method=gradient, the parameters are tuned for the least delay under pfa or mtfa.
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
held_out: null # the share of a recording that only judges; 0.3 if any parameter is tuned

# Tune one detector for several values of a key of the scenario.
across:
  key: snr_db
  values: null # such as [-5, 0, 5] or -5..5
  over: mean # or worst
