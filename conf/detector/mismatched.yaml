_target_: quicksense.detectors.mismatched
