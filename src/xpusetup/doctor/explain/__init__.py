"""A pasted text in, its causes out."""
