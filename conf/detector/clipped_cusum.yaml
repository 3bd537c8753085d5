_target_: quicksense.detectors.clipped_cusum
snr_db: ${scenario.snr_db}
clip: 5 # noise powers
