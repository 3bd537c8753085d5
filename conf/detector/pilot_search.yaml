_target_: quicksense.detectors.pilot_search
pilot:
  _target_: quicksense.hardware.read_waveform
  path: ???
  format: null
