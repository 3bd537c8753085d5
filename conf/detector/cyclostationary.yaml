_target_: quicksense.detectors.cyclostationary
# These suit the default OFDM signal. For PSK, use half a symbol and a whole one.
lag: 64
period: 80
harmonics: 1
