_target_: quicksense.engine.Quadratic
r: 1.9
start: 0.5
centred: false
