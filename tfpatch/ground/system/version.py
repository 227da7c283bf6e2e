"""The version of tfpatch. It lies in the lowest tier so that any module may import it."""

__version__ = "0.1.0"
