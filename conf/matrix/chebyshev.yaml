_target_: quicksense.engine.Chebyshev
r: 3.5
start: 0.3
centred: false
