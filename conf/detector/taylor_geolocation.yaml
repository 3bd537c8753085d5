_target_: quicksense.optim.geolocation_for
terms: 4
