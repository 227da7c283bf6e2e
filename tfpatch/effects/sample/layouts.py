"""The ways in which TensorFlow's releases differ, as far as wiring can tell."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The shape of the tree in one range of releases."""

    release: str
    pythons: tuple[str, ...]  # the versions that the release supports
    # core/ops, both user_ops, and python's util, platform and framework are packages of their own.
    has_small_packages: bool = False
    # python/ops is a package. With that came strict macros, one rule for each XLA kernel, a static
    # API generator and a hermetic Python.
    has_python_ops_package: bool = False
    # The version is in tf_version.bzl, and `strict_deps` replaces the strict library macro.
    is_newest: bool = False


LAYOUTS = {
    "1.15": Layout(
        release="1.15.5",
        pythons=("3.6", "3.7"),
    ),
    "2.8": Layout(
        release="2.8.4",
        pythons=("3.7", "3.8", "3.9", "3.10"),
        has_small_packages=True,
    ),
    "2.16": Layout(
        release="2.16.1",
        pythons=("3.9", "3.10", "3.11", "3.12"),
        has_small_packages=True,
        has_python_ops_package=True,
    ),
    "2.22": Layout(
        release="2.22.0",
        pythons=("3.10", "3.11", "3.12", "3.13"),
        has_small_packages=True,
        has_python_ops_package=True,
        is_newest=True,
    ),
}
