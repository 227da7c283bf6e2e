"""Which tests depend on a change that the run lacks.

Such a test is "not run": its pass would say nothing of the change, and nor would its failure. A
test counts as dependent unless there is a reason to think otherwise.
"""

import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from tfpatch.model.layout import cpp, naming
from tfpatch.model.ops import roles
from tfpatch.plan.run.impact import Impact, JudgedChange
from tfpatch.plan.run.only_wiring import names_any


@dataclass(frozen=True, kw_only=True)
class ReachedCode:
    """The sets' code that one test may run, by path. Bazel knows this, and `try` assumes it."""

    cpp: Mapping[str, bytes]
    python: Mapping[str, bytes]
    # The sets whose changes bear on the test even if none of this code names the changed files.
    set_names: Collection[str]


@dataclass(frozen=True, kw_only=True)
class Dependence:
    """Finds the change on which a test or other code depends. The answer is the changed path."""

    changes: tuple[JudgedChange, ...]
    new_ops: Collection[str]  # that the run adds
    stock_ops: Collection[str]  # that the wheel has

    def of_test(self, test: bytes, reached: ReachedCode) -> str | None:
        """Return a changed file on which a Python test depends, if there is one."""
        for path, source in reached.cpp.items():
            header = self.of_cpp(path, source)
            if header:
                return header
        for source in (test, *reached.python.values()):
            module = self.of_python(source)
            if module:
                return module

        if not reached.cpp and not reached.python:
            # With no new code, it can only be testing what the sets change.
            for change in self.changes:
                if change.impact in (Impact.BEHAVIOUR, Impact.BUILD):
                    return change.path
            return None

        for change in self._changes_of_behaviour():
            is_in_scope = change.file.set_name in reached.set_names
            if is_in_scope and not self._is_clear_of(change.path, test, reached.python.values()):
                return change.path
        return None

    def of_cpp(self, path: str, source: bytes) -> str | None:
        """Return a changed file that this C++ file includes, if there is one."""
        for change in self._changes_of_behaviour():
            if _includes(path, source, header=change.path):
                return change.path
        return None

    def of_python(self, source: bytes) -> str | None:
        """Return a changed module that this Python imports, if there is one."""
        for change in self._changes_of_behaviour():
            if roles.is_python(change.path) and _imports(source, naming.module_name(change.path)):
                return change.path
        return None

    def _changes_of_behaviour(self) -> list[JudgedChange]:
        return [change for change in self.changes if change.impact is Impact.BEHAVIOUR]

    def _is_clear_of(self, changed_path: str, test: bytes, modules: Iterable[bytes]) -> bool:
        """Whether a test tests something new, and the change is to a stock op that it never names.

        `modules` is the sets' Python that the test may run, which must not name that op either.
        """
        op = self._only_op_of(changed_path)
        if not op or not self._tests_something_new(test):
            return False
        return not names_any([test, *modules], [op, naming.snake_case(op)])

    def _only_op_of(self, path: str) -> str | None:
        """Return the stock op after which a kernel file or an api_def is named."""
        if roles.is_api_def(path):
            op = roles.op_of_api_def(path)
            return op if op in self.stock_ops else None
        function = roles.function_of_kernel_file(path)
        if not function:
            return None
        for op in self.stock_ops:
            if naming.snake_case(op) == function:
                return op
        return None

    def _tests_something_new(self, test: bytes) -> bool:
        names = [*self.new_ops, *map(naming.snake_case, self.new_ops)]
        # A public name often has the op's in it, as `xx_do_nothing` has that of XDoNothing.
        return any(name.encode() in test for name in names)


def _imports(source: bytes, module: str) -> bool:
    """Whether Python imports a module, at any depth.

    This goes by pattern and does not parse, since the source may be a fragment or have a mistake.
    """
    parent, _, last = map(re.escape, module.rpartition("."))
    by_full_name = rf"(from|import)\s+{parent}\.{last}(?![\w.])"
    from_parent = rf"from\s+{parent}\s+import\s+(\([^)]*|[^\n#]*)\b{last}\b"
    pattern = rf"^\s*({by_full_name}|{from_parent})"
    return bool(re.search(pattern.encode(errors="replace"), source, re.MULTILINE))


def _includes(path: str, source: bytes, *, header: str) -> bool:
    """Whether the C++ file at `path` includes a header directly."""
    for include in cpp.includes(source):
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(path), include.path))
        # XLA's and TSL's headers are included by their paths within their own repositories.
        is_in_repository = "/" in include.path and header.endswith(f"/{include.path}")
        if header in (include.path, beside) or is_in_repository:
            return True
    return False
