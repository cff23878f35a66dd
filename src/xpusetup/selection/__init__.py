"""Decide: a request and the matrix in, a stack or a clash out."""
