_target_: quicksense.engine.Switching
snr_db: 5
p: 0.003
horizon: 2500
