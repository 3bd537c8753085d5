_target_: quicksense.detectors.k_out_of_n
k: 2
