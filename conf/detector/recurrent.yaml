_target_: quicksense.detectors.recurrent
