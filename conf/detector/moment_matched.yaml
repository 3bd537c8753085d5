_target_: quicksense.detectors.moment_matched
