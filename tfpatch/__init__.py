"""Apply versioned patch sets to a TensorFlow checkout, then check and test them.

    import tfpatch

    workspace = tfpatch.Workspace.open("tensorflow")
    workspace.apply("standard_ops")

The names in `__all__` are the public API, which later releases keep; see docs/python-api.md.
Every module below this one is private.
"""

import importlib
from typing import TYPE_CHECKING

from tfpatch.ground.system.errors import BadInput, EnvironmentFault, Problem, Refused, TfpatchError
from tfpatch.ground.system.version import __version__

__all__ = [
    "BadInput",
    "CaseResult",
    "Changes",
    "CheckResult",
    "Edit",
    "EnvironmentFault",
    "FileAction",
    "FileChange",
    "Finding",
    "MadeOn",
    "Problem",
    "Refused",
    "RunResult",
    "SetChange",
    "SetResult",
    "SetState",
    "SetStatus",
    "Severity",
    "Status",
    "TargetResult",
    "TfpatchError",
    "Verdict",
    "Workspace",
    "__version__",
]

# Every command imports this module, so the rest of the API is loaded on first use.
# A type checker sees the imports, and not `__getattr__`, which would let any name pass.
if TYPE_CHECKING:
    from tfpatch.actions.public import (
        CaseResult,
        Changes,
        CheckResult,
        Edit,
        FileAction,
        FileChange,
        Finding,
        MadeOn,
        RunResult,
        SetChange,
        SetResult,
        SetState,
        SetStatus,
        Severity,
        Status,
        TargetResult,
        Verdict,
        Workspace,
    )
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module("tfpatch.actions.public"), name)

    def __dir__():
        return sorted({*globals(), *__all__})
