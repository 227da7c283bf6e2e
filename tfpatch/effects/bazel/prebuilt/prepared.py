"""TRANSITION: use `bazels`, and `repository.label_for`."""

from tfpatch.effects.bazel.prebuilt.bazels import BAZELS, bazel_in, find_bazel
from tfpatch.effects.bazel.prebuilt.repository import label_for

__all__ = ["BAZELS", "bazel_in", "find_bazel", "label_for"]
