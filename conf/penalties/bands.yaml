_target_: quicksense.engine.Penalties.from_bands
bands: 29
link_snr_db: 0
