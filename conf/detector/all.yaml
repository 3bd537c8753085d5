defaults:
  - cusum@cusum
  - shiryaev@shiryaev
  - m_shiryaev@m_shiryaev
  - glr_cusum@glr_cusum
  - lc_glr_shiryaev@lc_glr_shiryaev
