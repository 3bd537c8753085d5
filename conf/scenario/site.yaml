_target_: quicksense.engine.band_at
path: ??? # a CSV of transmitters
latitude: ???
longitude: ???
frequency_mhz: ???
bandwidth_mhz: 8
noise_dbm: -105
loss_db: 0 # beyond that of free space
samples: 100
