"""The ways in which releases differ, as far as wiring can tell."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    release: str
    has_small_packages: bool  # core/ops, both user_ops, and python's util, platform and framework
    has_python_ops_package: (
        bool  # with strict macros, one rule for each XLA kernel, and a static API generator
    )
    is_newest: bool  # tf_version.bzl, and `strict_deps` in place of the strict library macro
    pythons: tuple[str, ...]


LAYOUTS = {
    "1.15": Layout("1.15.5", False, False, False, pythons=("3.6", "3.7")),
    "2.8": Layout("2.8.4", True, False, False, pythons=("3.7", "3.8", "3.9", "3.10")),
    "2.16": Layout("2.16.1", True, True, False, pythons=("3.9", "3.10", "3.11", "3.12")),
    "2.22": Layout("2.22.0", True, True, True, pythons=("3.10", "3.11", "3.12", "3.13")),
}
