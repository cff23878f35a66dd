"""uv, the index client and the user's settings. Nothing else runs uv or reads its words."""
