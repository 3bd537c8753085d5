_target_: quicksense.engine.Band
snr_db: -10
samples: 100
signal: gaussian # or bpsk, qpsk, ofdm
fading: none # or rayleigh, rician
noise_uncertainty_db: 0
k_factor: 3
samples_per_symbol: 8
subcarriers: 64
prefix: 16
gains_db: null # one for each of several receivers
admissible_db: null
weak_signal: true
