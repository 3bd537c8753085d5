"""Quickest detection: delay curves, false-alarm times and their estimators."""
