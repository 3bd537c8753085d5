_target_: quicksense.detectors.one_bit_fusion
level: 0
