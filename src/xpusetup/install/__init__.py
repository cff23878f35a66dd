"""Act: uv, the indexes, the transaction, the guard and the files that we write."""
