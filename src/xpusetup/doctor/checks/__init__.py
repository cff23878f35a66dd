"""Facts in, findings out. None of these does I/O."""
