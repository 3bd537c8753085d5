_target_: quicksense.detectors.omp
spikes: ${scenario.spikes}
