_target_: quicksense.detectors.laplace
iterations: 100000 # the most steps; the search ends once it has converged
