"""The classes of the public API, gathered for the top package to load on first use."""

from tfpatch.actions.results.changes import (
    Changes,
    Edit,
    FileAction,
    FileChange,
    SetChange,
    SetResult,
)
from tfpatch.actions.results.findings import CheckResult, Finding, Severity
from tfpatch.actions.results.runs import CaseResult, RunResult, TargetResult
from tfpatch.actions.results.status import MadeOn, SetState, SetStatus, Status
from tfpatch.actions.results.verdict import Verdict
from tfpatch.actions.workspace import Workspace

__all__ = [
    "CaseResult",
    "Changes",
    "CheckResult",
    "Edit",
    "FileAction",
    "FileChange",
    "Finding",
    "MadeOn",
    "RunResult",
    "SetChange",
    "SetResult",
    "SetState",
    "SetStatus",
    "Severity",
    "Status",
    "TargetResult",
    "Verdict",
    "Workspace",
]
