"""The files that radios and their tools write."""
