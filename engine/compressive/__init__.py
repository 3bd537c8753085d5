"""Compressive sensing: matrices, sparse scenarios, recovery errors and the wideband scan."""
