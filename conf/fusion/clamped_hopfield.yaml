_target_: quicksense.optim.chair_varshney_for
local_pfa: 0.1
examples: 10000
