_target_: quicksense.detectors.recurrent
units: 8
memories: 2
