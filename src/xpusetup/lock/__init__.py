"""Locks and bundles, on `packaging.pylock`'s types."""
