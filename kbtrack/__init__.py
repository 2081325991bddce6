"""Tracks which kernels vLLM selects, from its source. The Python API is `kbtrack.api`."""

__version__ = "0.1.0"
