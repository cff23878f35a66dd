"""Findings from pasted text alone."""
