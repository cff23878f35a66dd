"""What `repair` wants."""
