"""Why a run leaves out an op, a file or a test. Each reason is worded here, once."""

from dataclasses import dataclass
from enum import Enum


class Cause(Enum):
    """A kind of reason. The value is its wording, with gaps for the fields of `Reason`."""

    # For ops, and so for their tests.
    OP_IS_IN_WHEEL = "the wheel already has {op}"
    OP_IS_IN_UNREAD_FILE = "{op} is defined in {path}, which only a build compiles"
    OP_HAS_NO_DEFINITION = "{op} is defined in none of the sets' own files"
    OP_HAS_NAMESPACE = "{op} has a namespace, which no release before 2.0 takes"
    OP_NEEDS_CHANGE = "{op} needs the change to {path}"

    # For files.
    CHANGES_EXISTING_CODE = "changes to existing code"
    CHANGES_OLD_STATEMENTS = "changes to its existing code"  # a module's additions are loaded
    NOT_COMPILED = "not compiled"
    IS_CPP_BENCHMARK = "only a full build compiles a C++ benchmark or fuzzer"
    PROTO_IS_UNUSED = "no C++ includes it and no Python imports it, so it was not compiled"
    LINES_ARE_UNCOUNTED = "it was compiled, and the lines of C are not counted"
    NO_XLA_HEADERS = "the wheel of TensorFlow {version} has no tf2xla headers"  # for tests too

    # For changed files that cannot be swapped in.
    IS_DELETED = "it is deleted, and the wheel keeps its code"
    IS_OUTSIDE_LIBRARY = "it is a part of another library, or of the build"
    IS_GPU_CODE = "it is GPU code"
    CHANGES_ONLY_GPU_CODE = "only its GPU code is changed"
    IS_MLIR = "it is MLIR code, whose passes cannot be replaced"
    IS_LITE = "it is a part of TensorFlow Lite, which is a library of its own"
    IS_BINDING = "it is compiled into one of Python's extension modules"
    IS_ONEDNN = "it is a oneDNN kernel"
    NEEDS_GENERATOR = "only a full build turns this kind of file into code"
    CHANGES_THE_BUILD = "it may change how existing code is built"
    SUPPORTS_TESTS = "it serves only tests, and counts only if one that ran uses it"
    RULES_ARE_UNREAD = "its rules are not read"
    KEEPS_STATE = "it keeps state in the static variable {name}, and a new copy would start empty"
    TOO_MANY_INCLUDERS = "{number} sources include it, which is too many to rebuild"
    SHARED_WITH_WHEEL = (
        "{path} includes it and cannot be swapped in, so the wheel would keep the old code and "
        "the old layout of its classes"
    )
    REMOVES_DEFINITION = "it deletes {name}, which is still named, and the wheel's own would run"
    REMOVES_EXPORT = "it no longer exports {name}, and the wheel's generated API still would"
    REMOVES_REGISTRATION = "it removes a registration of {op}, which the wheel would keep"

    # For changed files that can be swapped in, and that a hotfix cannot carry.
    IS_HELPER = "it registers no op or kernel, so the wheel's callers would keep the old code"
    HAS_OUTSIDE_CALLER = (
        "the change affects {name}, which {path} may call, and there the wheel would keep the "
        "old code"
    )

    # For tests.
    TEST_IS_UNREAD = "it is a file of TensorFlow's own"
    TEST_IS_MISNAMED = "a test's name must end in _test.py, or be listed under `tests`"
    CASES_IN_MODULE = "its cases were not run, since its path does not have the word test"
    NO_GTEST = "a C++ test runs only on a tree; name one with --tree or --release"
    NO_XLA_TEST_MODULE = "the wheel has no xla_test.py"
    DEPENDS_ON_CHANGE = "it depends on the change to {path}, which the wheel lacks"


@dataclass(frozen=True)
class Reason:
    """A cause, with the facts that its wording needs. `str` gives the words."""

    cause: Cause
    op: str | None = None
    path: str | None = None
    version: str | None = None
    number: int | None = None
    name: str | None = None  # of a function or a class

    def __str__(self) -> str:
        return self.cause.value.format(**vars(self))


@dataclass(frozen=True, kw_only=True)
class Omission:
    """Something that the run does not cover. `str` gives the line for the report."""

    path: str | None  # None for an op, which its reason names
    reason: Reason

    def __str__(self) -> str:
        if self.path is None:
            return str(self.reason)
        return f"{self.path}: {self.reason}"
