"""Gradient tuning of a detector's parameters and threshold."""
