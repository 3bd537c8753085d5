_target_: quicksense.detectors.soft_fusion
weights: null
