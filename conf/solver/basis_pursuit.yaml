_target_: quicksense.detectors.basis_pursuit
tolerance: 2e-4
steps: 2000
