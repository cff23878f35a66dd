"""PyTorch, with its companions and its triton, and with IPEX and ipex-llm on top."""
