_target_: quicksense.detectors.known_channel
