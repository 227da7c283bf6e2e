"""A finding, and the codes that one can have. docs/check.md explains each; none is ever renamed."""

from collections.abc import Iterable
from dataclasses import dataclass

from tfpatch.ground.system.errors import BadInput, did_you_mean

ERROR, WARNING = "error", "warning"

# What wiring would add, and so what `check --fix` mends.
WIRING = (
    *(
        "source-in-no-rule",
        "op-not-linked",
        "kernel-not-linked",
        "xla-kernel-not-linked",
        "dep-missing",
    ),
    *("generated-wrapper-missing", "module-not-linked", "module-not-imported", "namespace-missing"),
    *("golden-missing", "xla-allowlist"),
)
# These weigh their own evidence, so they keep their severity in a change that touches no op.
SELF_CONTAINED = (
    *("kernel-registered-twice", "gradient-registered-twice", "breaks-old-graphs"),
    *("unknown-import", "library-not-built"),
)
CODES = (
    *(
        "does-not-fit",
        "unknown-layout",
        "syntax",
        "joined-strings",
        "duplicate",
        "not-loaded",
        "wrong-attribute",
    ),
    *(
        "unknown-label",
        "not-visible",
        "wrapper-rule-name",
        "taken-by-prefix",
        "user-op-hidden",
        "taken-by-user-glob",
    ),
    *("unknown-include", "crlf-script"),
    *(
        "bad-op-spec",
        "no-shape-function",
        "op-registered-twice",
        "unknown-op",
        "no-kernel",
        "gpu-kernel-only",
    ),
    *("kernel-argument", "host-loop-on-gpu"),
    *("api-def-missing", "api-def-misplaced", "api-def-wrong-op", "api-def-argument", "doc-in-op"),
    *(
        "unknown-module",
        "unknown-function",
        "wrong-arguments",
        "exported-twice",
        "not-exported",
        "v1-only-name",
    ),
    *("test-never-runs", "golden-differs", "gradient-exclusions", "hidden-builtin"),
    *SELF_CONTAINED,
    *WIRING,
)


@dataclass(frozen=True)
class Finding:
    code: str
    file: str  # in the tree
    line: int  # from 1
    cause: str
    fix: str
    severity: str = ERROR
    about: str = ""  # the one op that it concerns, in a file that serves many

    def __post_init__(self) -> None:
        assert self.code in CODES


def require_known(codes: Iterable[str], where: str) -> None:
    for code in codes:
        if code not in CODES:
            raise BadInput(f"{where}: there is no code {code!r}{did_you_mean(code, CODES)}")


def line_of(data: bytes, word: str) -> int:
    """The first line that has it, or else 1."""
    return data.count(b"\n", 0, max(data.find(word.encode(errors="replace")), 0)) + 1
