_target_: quicksense.engine.Appearance
snr_db: 0
p: 0.005
horizon: 1000
signal: gaussian # or bpsk, qpsk, ofdm
fading: none # or rayleigh, rician
noise_uncertainty_db: 0
k_factor: 3
samples_per_symbol: 8
subcarriers: 64
prefix: 16
