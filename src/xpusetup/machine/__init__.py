"""Observe the system, its GPUs and their drivers."""
