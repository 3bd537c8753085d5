"""Choosing a frame's timing and thresholds."""
