"""Choosing a sequential detector's threshold and parameters."""
