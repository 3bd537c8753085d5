"""How results print, convert and name their columns."""
