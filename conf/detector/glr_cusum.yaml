_target_: quicksense.detectors.glr_cusum
