"""The default scan: a search for bursts of any strength, length and bandwidth."""
