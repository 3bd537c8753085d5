"""The figures that tasks draw."""
