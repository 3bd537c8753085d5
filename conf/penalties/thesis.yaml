_target_: quicksense.engine.Penalties
interference: 0.5
waste: 0.14
