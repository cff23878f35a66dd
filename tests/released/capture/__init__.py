"""Installs a release and records what it writes and answers. README.md has the command."""
