# @package _global_
defaults:
  - /detector: search
  - /capture: file

task: capture
mtfa: null # the mean number of samples between false alarms; null is 1e8, or 1e6 for a named detector
min_gap: 0 # intervals that are fewer samples apart are joined
min_length: 0 # intervals that are then shorter are dropped
noise_power: null # the search's floor in the file's units, for a recording that is never idle

# For a named detector. Without one, a threshold or scenario.snr_db selects CUSUM.
threshold: null # null calibrates it on the recorded noise
resume_threshold: null
block: 256 # the samples that a block detector takes at a time
scenario:
  snr_db: null # what the detector is designed for; null is 0
  p: 1e-5

# True bursts to score against: a CSV, or SigMF annotations.
onsets:
  path: null
  label: null
