"""TRANSITION: use `roles.is_cpp(path) or roles.is_python(path)`."""

from tfpatch.model.ops import roles


def is_code(path: str) -> bool:
    return roles.is_cpp(path) or roles.is_python(path)
