"""One short procedure per command."""
