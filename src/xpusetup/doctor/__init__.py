"""Observe an environment and its machine, and say what is wrong."""
