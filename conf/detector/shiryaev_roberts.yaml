_target_: quicksense.detectors.shiryaev_roberts
snr_db: ${scenario.snr_db}
