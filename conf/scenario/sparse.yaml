_target_: quicksense.engine.SparseBand
snr_db: -5
length: 500
spikes: 50
noise: white # or spikes_only
noise_std: 0.01
gains_db: null
