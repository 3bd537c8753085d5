# @package _global_
defaults:
  - /capture: file

task: traffic
min_gap: 0 # busy intervals that are fewer samples apart are one stay
min_length: 0 # stays that are then shorter are dropped
