"""Load and validate the compatibility matrix."""
