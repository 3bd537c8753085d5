defaults:
  - fast_laplace@fast_laplace
  - omp@omp
  - basis_pursuit@basis_pursuit
