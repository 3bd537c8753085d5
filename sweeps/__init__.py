"""The `quicksense` command: tasks, result files and figures."""
