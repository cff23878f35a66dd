"""One module for each command: its options in, a desired state or a query out."""
