_target_: quicksense.engine.Spikes
length: 500
spikes: 50
noise_std: 0.01
is_complex: false
