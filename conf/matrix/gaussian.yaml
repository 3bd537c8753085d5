_target_: quicksense.engine.Gaussian
