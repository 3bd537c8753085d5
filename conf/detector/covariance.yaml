_target_: quicksense.detectors.covariance
lags: 10
