"""Requirements files, the other formats that state requirements, and uv's and pip's settings."""
