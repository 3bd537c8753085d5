_target_: quicksense.optim.geolocation_for
rule: chapter # or minimum_error
