"""Statistics of one block of samples at one receiver."""
