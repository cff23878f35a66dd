"""Decide: facts or pasted text in, findings out."""
