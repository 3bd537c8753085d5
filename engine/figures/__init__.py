"""What all figures share. `panels.py` describes them, and only the rest loads Matplotlib."""
