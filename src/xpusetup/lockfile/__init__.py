"""Locks and bundles: reading, writing and fetching them."""
