_target_: quicksense.engine.Toeplitz
