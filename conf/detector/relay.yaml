defaults:
  - laplace@laplace
  - moment_matched@moment_matched
  - mismatched@mismatched
  - relay_energy@relay_energy
  - known_channel@known_channel
