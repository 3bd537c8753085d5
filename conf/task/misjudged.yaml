# @package _global_
defaults:
  - /detector: shiryaev
  - /scenario: appearance
  - /penalties: thesis

task: misjudged
assumed_p: [0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05]
