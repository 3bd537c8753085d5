_target_: quicksense.detectors.energy
