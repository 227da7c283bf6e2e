"""The codes that a finding can have. docs/check.md explains each, and none is ever renamed.

The code of a wiring rule is not here: the rule states it.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from tfpatch.ground.system.errors import BadInput, did_you_mean

if TYPE_CHECKING:
    from tfpatch.plan.wiring.rule import WiringRule

# These weigh their own evidence, so they keep their severity in a change that touches no op.
SELF_CONTAINED = frozenset(
    [
        "breaks-old-graphs",
        "gradient-registered-twice",
        "kernel-registered-twice",
        "library-not-built",
        "unknown-import",
    ]
)
_OTHERS = frozenset(
    [
        # About the check itself
        "does-not-fit",
        "syntax",
        "unknown-layout",
        # BUILD files
        "duplicate",
        "joined-strings",
        "not-loaded",
        "not-visible",
        "unknown-label",
        "wrapper-rule-name",
        "wrong-attribute",
        # Source files
        "api-break",
        "crlf-script",
        "taken-by-prefix",
        "taken-by-user-glob",
        "unknown-include",
        "unknown-name",
        "user-op-hidden",
        # Definitions and kernels
        "bad-op-spec",
        "gpu-kernel-only",
        "host-loop-on-gpu",
        "kernel-argument",
        "no-kernel",
        "no-shape-function",
        "op-registered-twice",
        "unknown-op",
        # api_defs
        "api-def-argument",
        "api-def-misplaced",
        "api-def-missing",
        "api-def-wrong-op",
        "doc-in-op",
        # Python
        "exported-twice",
        "golden-differs",
        "hidden-builtin",
        "not-exported",
        "python-2",
        "test-never-runs",
        "unknown-function",
        "unknown-module",
        "v1-only-name",
        "wrong-arguments",
    ]
)


def _wiring_rules() -> "tuple[WiringRule, ...]":
    # Imported late: the rules load the whole model of ops, which plain patches never need.
    from tfpatch.plan.wiring import rules

    return rules.RULES


def of_wiring() -> frozenset[str]:
    """Return the codes of the wiring rules."""
    return frozenset(rule.code.name for rule in _wiring_rules())


def fixable() -> frozenset[str]:
    """Return the codes of the findings that `check --fix` can mend."""
    return frozenset(rule.code.name for rule in _wiring_rules() if rule.is_fixable)


def known() -> frozenset[str]:
    """Return every code."""
    return _OTHERS | SELF_CONTAINED | of_wiring()


def require_known(codes: Iterable[str], where: str) -> None:
    """Raise BadInput for a code that does not exist. `where` says where the user wrote it."""
    for code in codes:
        if code not in known():
            raise BadInput(f"{where}: there is no code {code!r}{did_you_mean(code, known())}")
