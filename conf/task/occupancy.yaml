# @package _global_
defaults:
  - /capture: file

task: occupancy
length: 256 # samples in a frame, and bins in the band
mtfa: 1e8 # the least mean number of samples between false sub-bands
floor: auto # the noise across the band: auto follows filters and colour, white is flat
