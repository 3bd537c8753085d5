# @package _global_
defaults:
  - /detector: cusum
  - /capture: file
  - /penalties: thesis
  - /source@scenario
  - _self_

task: replay
signal: null # stretches that hold the primary user; null injects one at scenario.snr_db
thresholds: null # null takes those around the best, on the recording and on simulated samples

scenario:
  snr_db: null # what the detector is designed for; null is the signal's own, or else 0
  p: 0.005
  horizon: 1000
