_target_: quicksense.detectors.shiryaev
snr_db: ${scenario.snr_db}
p: ${scenario.p}
already_changed: 0
