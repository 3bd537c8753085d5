# @package _global_
# The cost against both times, at a threshold of 3.5.
defaults:
  - override /task: joint

method: exhaustive
t_se: 1..15
t_tr: 5..44
thresholds: 3.5
