_target_: quicksense.optim.hopfield_for
local_pfa: 0.1
