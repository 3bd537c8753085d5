"""From a command line to the objects that a task needs."""
