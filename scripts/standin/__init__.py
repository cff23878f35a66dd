"""Stand-ins for PyTorch's and Intel's indexes, for the tests, the demo and the benchmark.

The wheels have the published names, requirements and tags. Their code is a toy, with small
compiled libraries that link the SYCL runtime as torch's do. That runtime is Intel's real one,
unless `standin.default_index` takes the place of the default index.
"""

from standin.server import Index
from standin.wheels import Wheel

__all__ = ["Index", "Wheel"]
