"""Hydra's YAML groups."""
