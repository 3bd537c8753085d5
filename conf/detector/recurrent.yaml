_target_: quicksense.detectors.change.recurrent.Recurrent
units: 8
memories: 2
