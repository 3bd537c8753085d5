# @package _global_
defaults:
  - /detector: cusum
  - /scenario: switching
  - /fusion: null
  - /penalties: thesis

task: joint
scheme: frames # or adaptive; or block, with scenario=band and a block detector
method: zoom # or exhaustive, alternating
estimator: auto # or plain, exact
max_interfering: null # a share of the time: seek the most throughput within it, not the least GC

# A number holds one fixed, a list or a range such as 5..44 gives its candidates, null frees it.
t_se: null
t_tr: null
thresholds: null
resume_thresholds: null
frame: null # holds the frame size fixed, in place of t_tr

guard: null # samples at each turn; null is 1, or 0 for scheme=block
sample_by_sample: false
# Whether a detector with one threshold is also searched with one for each mode. null does that if
# thresholds is free, or if another detector has two.
two_thresholds: null

# With a frame and a threshold, list the sensing times that are near the best at all these SNRs.
robust:
  snr_db: null
  tolerance: 10 # bits

# For scheme=adaptive.
max_t_tr: null # the most samples in one transmission
schedule: null # a saved one to measure, in place of tuning

# For scheme=block.
pd: 0.9
