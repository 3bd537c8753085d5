# @package _global_
# Figures 5.10 to 5.12: priors from the admissible power, and the rule of least error.
defaults:
  - override /task: roc
  - override /detector: null

snr_db: -20..5..2.5
own_thresholds: true
thresholds: 113.0105 # for energy detection: a Pfa of 0.1 on noise alone
scenario:
  fading: rayleigh
  admissible_db: -15
detector:
  chapter:
    _target_: quicksense.optim.geolocation_for
  minimum_error:
    _target_: quicksense.optim.geolocation_for
    rule: minimum_error
  energy:
    _target_: quicksense.detectors.energy
