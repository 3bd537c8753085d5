# The keys that every scenario of change detection, frames and blocks shares.
signal: gaussian # or bpsk, qpsk, ofdm
samples_per_symbol: 8
subcarriers: 64
prefix: 16

fading: none # or rayleigh, rician, nakagami
k_factor: 3
m: 2
doppler: 0 # the largest shift, in cycles per sample
shadowing_db: 0
channel: null

noise: null # a recording's path
noise_correlation: 0
noise_db: 0
noise_uncertainty_db: 0
impulse_probability: 0
impulse_db: 20

gains_db: null # one for each of several receivers
shared_waveform: null
duration: null # the samples for which the primary user stays
rate: null # samples per second
