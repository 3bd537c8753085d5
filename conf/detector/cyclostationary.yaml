_target_: quicksense.optim.cyclostationary_for
# null suits the scenario's signal: half a symbol and a whole one for PSK, or else those of OFDM.
lag: null
period: null
harmonics: 1
