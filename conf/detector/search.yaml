# task=capture alone: bursts of any strength, length and bandwidth, above a floor that may move.
snr_db: null # a number runs CUSUM designed for that SNR instead
