_target_: quicksense.optim.train_fusion
local_pfa: null # null feeds it the statistics, and a rate one-bit reports
units: 16
examples: 20000
epochs: 30
learning_rate: 3e-3
seed: 0
