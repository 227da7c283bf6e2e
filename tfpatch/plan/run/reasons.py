"""Why a run leaves out an op, a file or a test. Each reason is worded here, once."""

from dataclasses import dataclass
from enum import Enum


class Cause(Enum):
    """A kind of reason. The value is its wording, with gaps for the fields of `Reason`."""

    # For ops, and so for their tests.
    OP_IS_IN_WHEEL = "the wheel already has {op}"
    OP_IS_IN_UNREAD_FILE = "{op} is defined in {path}, which only a build compiles"
    OP_HAS_NO_DEFINITION = "{op} is defined in none of the sets' own files"
    OP_NEEDS_CHANGE = "{op} needs the change to {path}"

    # For files.
    CHANGES_EXISTING_CODE = "changes to existing code"
    CHANGES_OLD_STATEMENTS = "changes to its existing code"  # a module's additions are loaded
    NOT_COMPILED = "not compiled"
    NO_XLA_HEADERS = "the wheel of TensorFlow {version} has no tf2xla headers"  # for tests too

    # For tests.
    TEST_IS_UNREAD = "it is a file of TensorFlow's own"
    TEST_IS_MISNAMED = "a test's name must end in _test.py, or be listed under `tests`"
    NO_GTEST = "the wheel has no gtest"
    NO_XLA_TEST_MODULE = "the wheel has no xla_test.py"
    DEPENDS_ON_CHANGE = "it depends on the change to {path}, which the wheel lacks"


@dataclass(frozen=True)
class Reason:
    """A cause, with the facts that its wording needs. `str` gives the words."""

    cause: Cause
    op: str | None = None
    path: str | None = None
    version: str | None = None

    def __str__(self) -> str:
        return self.cause.value.format(op=self.op, path=self.path, version=self.version)


@dataclass(frozen=True, kw_only=True)
class Omission:
    """Something that the run does not cover. `str` gives the line for the report."""

    path: str | None  # None for an op, which its reason names
    reason: Reason

    def __str__(self) -> str:
        if self.path is None:
            return str(self.reason)
        return f"{self.path}: {self.reason}"
