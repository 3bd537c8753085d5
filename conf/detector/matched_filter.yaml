_target_: quicksense.detectors.matched_filter
coherent: true
