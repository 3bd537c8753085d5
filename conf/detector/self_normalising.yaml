_target_: quicksense.detectors.self_normalising
snr_db: ${scenario.snr_db}
window: 1000 # samples
