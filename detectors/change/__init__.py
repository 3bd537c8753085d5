"""Sequential detectors of a change, one per file."""
