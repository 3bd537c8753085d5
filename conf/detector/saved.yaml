_target_: quicksense.optim.load_detector
path: ???
