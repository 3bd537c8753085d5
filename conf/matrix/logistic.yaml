_target_: quicksense.engine.Logistic
r: 3.9
start: 0.5
centred: false
