"""Stand-ins for PyTorch's and Intel's indexes, for the tests, the demo and the benchmark.

The wheels have the published names, requirements and tags. Their code is a toy, with small
compiled libraries that link the real SYCL runtime as torch's do.
"""

from standin.server import Index
from standin.wheels import Wheel

__all__ = ["Index", "Wheel"]
