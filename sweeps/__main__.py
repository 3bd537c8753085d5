"""`python -m quicksense.sweeps` is the `quicksense` command."""

from .command import main

main()
