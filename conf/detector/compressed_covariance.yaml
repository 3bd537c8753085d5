_target_: quicksense.optim.compressed_for
ratio: 0.5
matrix: gaussian
solver: null
whiten: true
then:
  _target_: quicksense.detectors.covariance
  lags: 10
