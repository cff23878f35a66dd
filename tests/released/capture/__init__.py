"""Installs a release and records what it writes. README.md has the command."""
