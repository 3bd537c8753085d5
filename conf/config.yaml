defaults:
  - _self_
  - task: curve
  - experiment: null
  - override hydra/help: quicksense
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

seed: 0
# A run stops at whichever of these comes first. With neither, they are 1e7 and 0.003.
realizations: null
precision: null
figures: null # true or false; null draws them except for the jobs of a sweep that W&B does not track
titles: true # false leaves the titles off the figures

wandb:
  mode: disabled # or online, offline
  project: null # null takes WANDB_PROJECT, or else quicksense
  entity: null # null takes WANDB_ENTITY, or else your own
  group: null # null takes WANDB_RUN_GROUP, or else names a sweep's group after its folder
  tags: [] # none takes WANDB_TAGS

hydra:
  job:
    name: quicksense
  searchpath:
    - file://configs
  # Microseconds keep runs that start together out of each other's folder.
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
    # Job numbers shift when a sweep gains a value, so a job's folder is named for its settings.
    subdir: ${quicksense.job_name:${hydra.overrides.task}}
  callbacks:
    launch:
      _target_: quicksense.sweeps.runs.launch.Announcer
