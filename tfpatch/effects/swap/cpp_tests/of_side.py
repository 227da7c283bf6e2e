"""The C++ tests of one side of a comparison. Each is built once, when it is first chosen."""

from collections.abc import Sequence
from pathlib import Path

from tfpatch.effects.addon.sanitizers import Check
from tfpatch.effects.swap.building import Builder
from tfpatch.effects.swap.cpp_tests import building
from tfpatch.effects.swap.cpp_tests.building import BuiltTest
from tfpatch.ground.system.files import File
from tfpatch.model.ops import roles
from tfpatch.model.tree.view import Overlay, Tree

_CANNOT_BIND = "under --sanitize address, a C++ test might call the wheel's version of changed code"


class CppTests:
    """Builds the tests of `tree` against the code that a builder has. `base` lacks the change."""

    def __init__(self, builder: Builder, *, tree: Tree, base: Tree) -> None:
        self._builder = builder
        self._tree = tree
        self._base = base
        self._built: dict[str, BuiltTest] = {}

    @property
    def binds_deeply(self) -> bool:
        """Whether a test can be made to prefer the run's library. AddressSanitizer forbids that."""
        sanitizer = self._builder.settings.sanitizer
        return not sanitizer or sanitizer.check is not Check.ADDRESS

    def build(self, paths: Sequence[str], *, run_library: Path | None) -> dict[str, BuiltTest]:
        """Build those of these tests that are in C++."""
        cpp_paths = [path for path in paths if roles.is_cpp(path)]
        if not self.binds_deeply and self._builder.description.swap.sources:
            return dict.fromkeys(cpp_paths, BuiltTest(cause=_CANNOT_BIND))
        unbuilt = [path for path in cpp_paths if path not in self._built]
        if unbuilt:
            own_code = self._own_code()
            job = building.Job(
                tree=Overlay(self._tree, own_code),
                tree_before=self._base,
                changed=own_code.keys(),
                wheel=self._builder.wheel,
                settings=self._builder.settings,
                run_library=run_library,
                place=self._builder.place / "cpp_tests",
                say=self._builder.say,
            )
            self._built |= building.build(unbuilt, job)
        return {path: self._built[path] for path in cpp_paths}

    def _own_code(self) -> dict[str, File | None]:
        """Return the side's version of each C++ file in which the sides differ.

        Otherwise a baseline's test would bring the change with it, as a header or as support code.
        """
        description = self._builder.description
        files: dict[str, File | None] = {}
        for path, file in description.files.items():
            if not roles.is_cpp(path) or roles.is_test_code(path):
                continue
            is_new_source = roles.is_cpp_source(path) and path in description.added
            if is_new_source and path not in self._builder.sources:
                files[path] = None
            else:
                files[path] = File(file.data)
        return files
