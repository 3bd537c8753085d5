# @package _global_
defaults:
  - /detector: glr
  - /scenario: appearance
  - /penalties: thesis

task: adaptive
precision: 0.01
true_snr_db: [-10, -7.5, -5, -2.5, 0, 2.5, 5, 7.5, 10]
table_snr_db: [-10, -5, 0, 5, 10]
change: null # the change time for the figure of the estimates' error; null is 1/p
