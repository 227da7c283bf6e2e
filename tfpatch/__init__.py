"""Apply versioned patch sets to TensorFlow. The command line is the interface; modules are private."""

__version__ = "0.1.0"
__all__ = ["__version__"]
