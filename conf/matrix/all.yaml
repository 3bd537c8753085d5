defaults:
  - gaussian@gaussian
  - toeplitz@toeplitz
  - chebyshev@chebyshev
  - logistic@logistic
  - quadratic@quadratic
