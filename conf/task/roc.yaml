# @package _global_
defaults:
  - /detector: energy
  - /scenario: band
  - /fusion: null

task: roc
pfa: null # null takes a whole curve, or 0.1 if snr_db is set
pd: null # in place of pfa, or with it and solve
solve: null # snr_db or samples finds what pd and pfa need
thresholds: null # in place of pfa
own_thresholds: false # true lets Bayesian rules and votes keep their own threshold
snr_db: null # a list or a range such as -20..0..2, in place of scenario.snr_db
worst_case: false # true takes each rate at the worse end of scenario.noise_uncertainty_db
estimator: auto # or plain, splitting, exact
method: auto # or simulation, exact
max_se: null # the largest standard error of Pd; with no other limit, 0.005
