"""`python -m quicksense.sweeps` is the `quicksense` command."""

from .cli.command import main

main()
