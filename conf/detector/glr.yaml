defaults:
  - glr_cusum@glr_cusum
  - lc_glr_shiryaev@lc_glr_shiryaev
