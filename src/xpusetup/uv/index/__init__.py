"""What xpusetup asks of an index without uv."""
