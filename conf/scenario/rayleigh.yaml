defaults:
  - appearance
  - _self_

fading: rayleigh
