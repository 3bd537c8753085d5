"""Sparse recovery, and detection from compressed measurements."""
