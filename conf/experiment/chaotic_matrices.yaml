# @package _global_
# Recovery error and coherence of each matrix.
defaults:
  - override /task: recovery
  - override /matrix: all
