"""Ordinary git clones, made and moved with dulwich, as most users have no git."""
