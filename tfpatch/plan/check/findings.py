"""TRANSITION: use tfpatch.plan.findings and tfpatch.plan.check.codes."""

from tfpatch.plan.check import codes
from tfpatch.plan.findings import Finding, Severity, line_of

__all__ = ["ERROR", "WARNING", "Finding", "line_of", "require_known"]

ERROR = Severity.ERROR
WARNING = Severity.WARNING
require_known = codes.require_known


def __getattr__(name: str) -> frozenset[str]:
    if name == "WIRING":
        return codes.fixable()
    raise AttributeError(name)
