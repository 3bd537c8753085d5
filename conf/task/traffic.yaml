# @package _global_
defaults:
  - /capture: file

task: traffic
