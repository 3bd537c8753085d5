_target_: quicksense.detectors.cusum
snr_db: ${scenario.snr_db}
