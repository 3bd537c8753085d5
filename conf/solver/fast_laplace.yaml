_target_: quicksense.detectors.fast_laplace
noise: known # or estimated
tolerance: 0.01
steps: 3000
capacity: 0
