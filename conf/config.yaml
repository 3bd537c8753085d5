defaults:
  - _self_
  - task: curve
  - override hydra/help: quicksense
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

seed: 0
# A run stops at whichever of these comes first. With neither, they are 1e7 and 0.003.
realizations: null
precision: null

hydra:
  job:
    name: quicksense
  # Microseconds keep runs that start together out of each other's folder.
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
