# @package _global_
defaults:
  - /detector: cusum
  - /scenario: switching
  - /fusion: null
  - /penalties: thesis

task: joint
method: zoom # or exhaustive, alternating
estimator: auto # or plain, exact

# A number holds one fixed, a list or a range such as 5..44 gives its candidates, null frees it.
t_se: null
t_tr: null
thresholds: null
resume_thresholds: null
frame: null # holds the frame size fixed, in place of t_tr

guard: 1
sample_by_sample: false

# With a frame and a threshold, list the sensing times that are near the best at all these SNRs.
robust:
  snr_db: null
  tolerance: 10 # bits
