_target_: quicksense.detectors.frame_energy
frames: 1
