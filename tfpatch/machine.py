"""What tfpatch takes from the machine and its environment."""

import os
import shlex

from tfpatch.errors import BadInput


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def environment() -> dict[str, str]:
    """For children, which may log it: without the settings that can hold credentials."""
    return {n: value for n, value in os.environ.items() if not n.startswith(("TFPATCH_REMOTE_", "TFPATCH_REPOSITORY"))}


def words(text: str, name: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise BadInput(f"{name} cannot be split into words: {error}") from None


def flags(variable: str) -> list[str]:
    return words(os.environ.get(variable, ""), variable)
