"""The kinds of file that a run tells apart."""


def is_code(path: str) -> bool:
    """Whether the file is C++ or Python, which other code may include or import."""
    return path.endswith((".cc", ".cpp", ".h", ".hpp", ".inc", ".cuh", ".py"))
