# @package _global_
defaults:
  - /solver: omp
  - /matrix: gaussian
  - /capture: file
  - /source@scenario
  - _self_

task: scan
channels: 16 # a count of equal ones, or a list of [low, high] in shares of the rate, within 0.5
ratio: 0.5 # measurements per sample
length: 512 # samples per block
pfa: 0.01
floor: auto # a recording's noise across the band: auto follows filters and colour, white is flat

# The simulated band. With capture.path, the recording is scanned in its place.
scenario:
  occupied: [3, 10]
  snr_db: 10 # within each occupied channel
  spikes: 0 # the bins that solver=omp takes; 0 is a quarter of the measurements

capture:
  path: null
