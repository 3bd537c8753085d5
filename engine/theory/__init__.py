"""Markov chains and tail laws, in float64."""
