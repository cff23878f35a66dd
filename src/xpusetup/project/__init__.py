"""A uv project's pyproject.toml, and the edits of `init`."""
