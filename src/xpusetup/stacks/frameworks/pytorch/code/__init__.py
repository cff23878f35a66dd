"""Where a program's syntax tree insists on CUDA."""
