"""Run folders: saving, resuming, merging, loading and tracking."""
