"""Which tests depend on a change to TensorFlow's existing code.

A run against the wheel has the old code, so such a test is "not run": its pass would say nothing of
the change, and nor would its failure. A test counts as dependent unless there is a reason to think
otherwise. Nothing here needs a tree or a compiler, so every way of using the wheel can ask it.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from tfpatch.model.layout import api, cpp, places
from tfpatch.model.layout.packages import BUILD_NAMES

_BUILD_FILES = (*BUILD_NAMES, "WORKSPACE", "MODULE.bazel", ".bazelrc", ".bazelversion")
_STARLARK = (".bzl", ".BUILD", ".bazel")
_BUILD_SCRIPTS = (
    "configure",
    "ci/",
    ".github/",
    "tensorflow/tools/ci_build/",
    "tensorflow/tools/pip_package/",
)
_API_LISTS = [path for path, _ in places.API_INIT_FILES.values()]
_PROSE = (".md", ".rst")
_PROGRAMS = ("_test.py", "_test.cc", "_benchmark.cc", "_fuzz.cc")
_FILE_OF_ONE_OP = re.compile(
    rf"({places.KERNELS}|{places.XLA_KERNELS})/(.*/)?(?P<function>\w+?)_op(_\w+)?(\.cu)?\.(cc|h)"
    rf"|{places.API_DEFS}/\w+/api_def_(?P<op>\w+)\.pbtxt"
)


@dataclass(frozen=True)
class ChangedFile:
    """A change to a file that TensorFlow has, which the run leaves out."""

    path: str
    added: tuple[bytes, ...] = ()  # lines
    removed: tuple[bytes, ...] = ()

    @classmethod
    def between(cls, path: str, old: bytes, new: bytes) -> "ChangedFile":
        before, after = Counter(old.splitlines()), Counter(new.splitlines())
        return cls(path, added=tuple(after - before), removed=tuple(before - after))


def is_program(path: str) -> bool:
    """Whether the file is a test or the like, rather than a part of the library."""
    return path.endswith(_PROGRAMS)


def is_for_the_build(path: str) -> bool:
    """Whether only the build, or the API's compatibility test, looks at the file."""
    return _is_starlark(path) or path.startswith((places.GOLDENS, *_BUILD_SCRIPTS))


def _is_starlark(path: str) -> bool:
    return posixpath.basename(path) in _BUILD_FILES or path.endswith(_STARLARK)


@dataclass(frozen=True, kw_only=True)
class Judge:
    new_ops: Collection[str]  # that the run adds
    new_files: Collection[str]  # that the sets add, by their paths in the tree
    stock_ops: Collection[str]  # that the wheel has

    def changes_behaviour(self, change: ChangedFile) -> bool:
        """Whether a test could notice the change. It cannot notice the wiring of new parts."""
        if is_for_the_build(change.path) or is_program(change.path):
            return False
        if change.path.endswith(_PROSE):
            return False
        if change.path in (places.XLA_ALLOWLIST, places.GRADIENT_EXCLUSIONS, places.RELEASED_OPS):
            return not _names_any(b"\n".join(change.added), self.new_ops)
        return not self._only_imports_new_modules(change)

    def changes_the_build(self, change: ChangedFile) -> bool:
        """Whether it may build existing code otherwise, as a flag or a newer dependency does."""
        if not _is_starlark(change.path) or change.path in _API_LISTS:
            return False
        return not _names_any(b"\n".join(change.added), map(_stem, self.new_files))

    def needed_by_test_of_old_code(self, changes: Sequence[ChangedFile]) -> ChangedFile | None:
        """Return a change that may bear on a test which comes with no new code to test."""
        for change in changes:
            if self.changes_behaviour(change) or self.changes_the_build(change):
                return change
        return None

    def needed_by_test(
        self, test: bytes, own_code: Iterable[bytes], changes: Sequence[ChangedFile]
    ) -> ChangedFile | None:
        """Return a change that the test depends on, if there is one.

        `own_code` is the sets' Python that the test may run. A test is clear of a change only if
        it tests something new, and the change is to a file of one stock op that it never names.
        """
        texts = [test, *own_code]
        for change in filter(self.changes_behaviour, changes):
            op = self._only_op_of(change.path)
            if not op or not self._tests_something_new(test):
                return change
            if any(_names_any(text, [op, api.snake_case(op)]) for text in texts):
                return change
        return None

    def needed_by_code(
        self,
        path: str,
        data: bytes,
        changes: Sequence[ChangedFile],
    ) -> ChangedFile | None:
        """Return a change to a file that this one includes or imports, if there is one."""
        for change in filter(self.changes_behaviour, changes):
            if path.endswith(".py"):
                if change.path.endswith(".py") and _imports(data, places.module_name(change.path)):
                    return change
            elif _includes(path, data, change.path):
                return change
        return None

    def _only_imports_new_modules(self, change: ChangedFile) -> bool:
        if not change.path.endswith(".py") or change.removed:
            return False
        stems = [_stem(path) for path in self.new_files]
        modules = [*stems, *(f"gen_{stem}" for stem in stems)]
        code = [line.partition(b"#")[0].strip() for line in change.added]
        code = list(filter(None, code))
        return bool(code) and all(
            line.startswith((b"from ", b"import ")) and _names_any(line, modules) for line in code
        )

    def _only_op_of(self, path: str) -> str | None:
        """Return the stock op after which a kernel file or an api_def is named."""
        match = _FILE_OF_ONE_OP.fullmatch(path)
        if not match:
            return None
        for op in self.stock_ops:
            if op == match["op"] or api.snake_case(op) == match["function"]:
                return op
        return None

    def _tests_something_new(self, test: bytes) -> bool:
        # A public name often has the op's in it, as `xx_do_nothing` has that of XDoNothing.
        names = [*self.new_ops, *map(api.snake_case, self.new_ops)]
        return any(name.encode() in test for name in names)


def reason(change: ChangedFile) -> str:
    """Word the cause of a dependent test's "not run"."""
    return f"it depends on the change to {change.path}, which the wheel lacks"


def _stem(path: str) -> str:
    return posixpath.basename(path.removesuffix("/__init__.py")).partition(".")[0]


def _names_any(text: bytes, names: Iterable[str]) -> bool:
    words = set(re.findall(rb"\w+", text))
    return any(name.encode(errors="replace") in words for name in names)


def _imports(data: bytes, module: str) -> bool:
    """Read by pattern rather than parsed, since the file may be a fragment or have a mistake."""
    parent, _, last = map(re.escape, module.rpartition("."))
    whole = rf"(from|import)\s+{parent}\.{last}(?![\w.])"
    from_parent = rf"from\s+{parent}\s+import\s+(\([^)]*|[^\n#]*)\b{last}\b"
    pattern = rf"^\s*({whole}|{from_parent})"
    return bool(re.search(pattern.encode(errors="replace"), data, re.MULTILINE))


def _includes(path: str, data: bytes, header: str) -> bool:
    for include in cpp.includes(data):
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(path), include.path))
        # XLA's and TSL's headers are included by their paths within their own repositories.
        is_in_repository = "/" in include.path and header.endswith(f"/{include.path}")
        if header in (include.path, beside) or is_in_repository:
            return True
    return False
