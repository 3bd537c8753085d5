defaults:
  - default

template: |-
  quicksense: Monte Carlo answers for spectrum sensing, with standard errors.

  Tasks
    curve   Delay, false-alarm duration and global penalty against the threshold (the default)
              quicksense
              quicksense task=curve detector=cusum scenario.snr_db=-5 'thresholds=[2,5]'

  A run writes results.csv, summary.json and its figures to a new folder under outputs/.

  Choose from these groups with group=option:

  $APP_CONFIG_GROUPS
  Set keys with key=value. These are the usual ones; --cfg job shows them all.

  scenario.snr_db=0 scenario.p=0.005 scenario.horizon=1000
  realizations=1e6   or   precision=0.001
  seed=0

  Hydra's own options: --hydra-help
