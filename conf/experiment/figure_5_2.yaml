# @package _global_
# Figures 5.2 to 5.6: the geolocation detector, its Taylor forms and energy detection.
defaults:
  - override /task: roc
  - override /detector: null

snr_db: -20..5..2.5
own_thresholds: true
scenario:
  fading: rayleigh
detector:
  geolocation:
    _target_: quicksense.optim.geolocation_for
  taylor_4:
    _target_: quicksense.optim.geolocation_for
    terms: 4
  taylor_12:
    _target_: quicksense.optim.geolocation_for
    terms: 12
  energy:
    _target_: quicksense.detectors.energy
