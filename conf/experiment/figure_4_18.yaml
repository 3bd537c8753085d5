# @package _global_
# CUSUM against energy detection over one and two frames.
defaults:
  - override /task: joint
  - override /detector: null

t_se: 3
t_tr: 17
thresholds: 0.2..4..0.1
method: exhaustive
detector:
  cusum:
    _target_: quicksense.detectors.cusum
    snr_db: ${scenario.snr_db}
  one_frame:
    _target_: quicksense.detectors.frame_energy
  two_frames:
    _target_: quicksense.detectors.frame_energy
    frames: 2
