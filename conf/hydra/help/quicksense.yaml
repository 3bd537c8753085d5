defaults:
  - default

template: |-
  quicksense: Monte Carlo answers for spectrum sensing, with standard errors.

  Tasks
    curve         Delay, false-alarm duration and global penalty against the threshold (the default)
                    quicksense
                    quicksense 'detector=[cusum,shiryaev]'
                    quicksense task=curve detector=cusum scenario.snr_db=-5 'thresholds=[2,5]'
    tune          The threshold of least penalty, or the one that meets a target
                    quicksense task=tune method=gradient detector=shiryaev
                    quicksense task=tune detector=cusum target.mtfa=1e6
                    quicksense task=tune 'detector=[matched,cusum]' scenario.impulse_probability=0.01
                    quicksense task=tune detector=recurrent scenario.impulse_probability=0.01
    false_alarms  The mean time to false alarm
                    quicksense task=false_alarms detector=glr_cusum 'thresholds=[3,5]'
    operating     Delay against the mean time to false alarm
                    quicksense task=operating 'detector=[cusum,ewma]' deadline=50
    adaptive      Fixed and adaptive thresholds when the SNR is unknown
                    quicksense task=adaptive detector=glr_cusum
    misjudged     The penalty when p is misjudged
                    quicksense task=misjudged detector=shiryaev
    sprt          Error rates and sample counts of Wald's test
                    quicksense task=sprt scenario.snr_db=-5 pfa=1e-6 pmd=0.01
    joint         The best sensing time, transmission time and threshold
                    quicksense task=joint scenario.snr_db=5 scenario.p=0.003
                    quicksense task=joint scheme=adaptive max_t_tr=20
                    quicksense task=joint max_interfering=0.01
                    quicksense task=joint scheme=block scenario=band detector=energy frame=10000
    roc           Detection against false alarms, for block detectors and cooperation
                    quicksense task=roc detector=energy scenario.snr_db=-10 'pfa=[0.1,1e-6]'
                    quicksense task=roc scenario=cooperative fusion=all
                    quicksense task=roc pd=0.9 pfa=1e-6 solve=snr_db
    recovery      Sparse recovery against the number of measurements
                    quicksense task=recovery solver=omp matrix=toeplitz
    scan          The occupied channels of a wide band, compressed and at the Nyquist rate
                    quicksense task=scan ratio=0.25
    capture       The busy intervals of a recording
                    quicksense task=capture capture.path=FILE
    occupancy     Which sub-bands of a recording are busy when, over its spectrogram
                    quicksense task=occupancy capture.path=FILE
    traffic       A recording's on and off probabilities and SNR, as a scenario for joint
                    quicksense task=traffic capture.path=FILE
    replay        The delay curve on a recording's samples, beside the simulated one
                    quicksense task=replay capture.path=FILE
    record        Samples from a USRP
                    quicksense task=record usrp.frequency=868e6 usrp.rate=1e6

  Published results
    quicksense experiment=table_4_3

  Sweeps
    quicksense -m detector=cusum,shiryaev scenario.snr_db=-5,0 wandb.mode=offline

  A run writes results.csv, summary.json and its figures to a new folder under outputs/.
  To draw them again in the style of your matplotlibrc, with no simulation:
    quicksense --redraw FOLDER titles=false

  Choose from these groups with group=option:

  $APP_CONFIG_GROUPS
  Set keys with key=value. These are the usual ones; --cfg job shows them all.

  scenario.snr_db=0 scenario.p=0.005 scenario.horizon=1000
  realizations=1e6   or   precision=0.001
  seed=0

  Hydra's own options: --hydra-help
