_target_: quicksense.detectors.relay_energy
