_target_: quicksense.detectors.ewma
time_constant: 20 # samples
