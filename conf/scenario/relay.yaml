_target_: quicksense.engine.RelayNetwork
snr_db: -5
relays: 4
antennas: 4
pilots: 4
f_error: 0.2
g_error: 0.2
