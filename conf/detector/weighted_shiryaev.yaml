_target_: quicksense.detectors.weighted_shiryaev
snr_db: [-20, -10, -6, -3, 0, 3, 6, 10]
log_weights: null
p: ${scenario.p}
