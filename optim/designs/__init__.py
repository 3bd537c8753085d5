"""Detectors whose parameters follow from a scenario."""
