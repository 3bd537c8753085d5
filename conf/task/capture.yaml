# @package _global_
defaults:
  - /detector: cusum
  - /capture: file

task: capture
mtfa: 1e6 # the mean number of samples between false alarms to aim at
threshold: null # null calibrates it on the recorded noise
resume_threshold: null
block: 256 # the samples that a block detector takes at a time

# What the detector is designed for.
scenario:
  snr_db: 0
  p: 1e-5

# True bursts to score against: a CSV, or SigMF annotations.
onsets:
  path: null
  label: null
