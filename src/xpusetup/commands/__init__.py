"""One file for each command: the order of its steps, and no rules."""
