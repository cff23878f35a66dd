"""Running uv and reading its words."""
