# The Bayesian rule for the noise, signal, fading and receivers of the scenario.
_target_: quicksense.optim.designs.sequential.shiryaev_for
