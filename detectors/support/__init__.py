"""What detectors and the engine are built from: checks, pytrees and fast arithmetic."""
