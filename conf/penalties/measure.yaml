# Your own function of (stop, change), or subclass of quicksense.engine.Measure.
_target_: ???
