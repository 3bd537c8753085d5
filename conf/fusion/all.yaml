defaults:
  - or@or
  - majority@majority
  - and@and
  - chair_varshney@chair_varshney
  - soft@soft
