"""How a check, a run, a target or a test case ended."""

from enum import StrEnum


class Verdict(StrEnum):
    """How something ended. Only PASSED is true."""

    PASSED = "passed"
    FAILED = "failed"
    NOT_RUN = "not-run"
    SKIPPED = "skipped"  # of a test case
    BUILT = "built"  # of a target that was not run as a test
    ANALYSED = "analysed"  # Bazel was told to stop before it built anything

    def __bool__(self) -> bool:
        # As a plain string, "failed" would be true, and `if run.result:` would take it for a yes.
        return self is Verdict.PASSED
