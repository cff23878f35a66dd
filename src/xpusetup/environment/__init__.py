"""Observe a Python environment without importing anything from it."""
