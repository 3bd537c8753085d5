"""Whole realizations as one GPU kernel, a thread for each, compiled from the same JAX code."""
