_target_: quicksense.detectors.eigenvalue
lags: 10
