_target_: quicksense.detectors.laplace
iterations: 50
