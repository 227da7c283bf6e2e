"""TRANSITION: use `wheel.release`, and `roles.is_cpp`."""

from packaging.version import Version

from tfpatch.effects.wheel.probe import Wheel

NATIVE = (".cc", ".cpp", ".h", ".hpp", ".inc", ".cuh")


def release_of(wheel: Wheel) -> Version:
    return wheel.release
