"""A recording in time and frequency."""
