"""Rating prediction and recommendation. The Python interface is `mlrec.pipeline`."""

__version__ = "0.1.0"
