"""Build, diagnose, repair and lock Python environments for Intel GPUs."""

__version__ = "0.1.0"
__all__ = ["__version__"]
