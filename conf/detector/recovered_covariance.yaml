_target_: quicksense.optim.compressed_for
ratio: 0.5
matrix: gaussian
solver: fast_laplace_estimated # or fast_laplace, omp, basis_pursuit
whiten: false
then:
  _target_: quicksense.detectors.covariance
  lags: 10
