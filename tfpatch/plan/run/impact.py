"""What becomes of each change to an existing file, in a run that has the wheel's code.

A change counts as one of behaviour, which the run lacks, unless there is a reason to think
otherwise. On a tree, plan/swap then looks at which of those it can swap in.
"""

import posixpath
from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

from tfpatch.ground.system.errors import Misfit
from tfpatch.model.layout import cpp, naming, places
from tfpatch.model.ops import roles
from tfpatch.plan.run import module_additions, only_wiring
from tfpatch.plan.run.module_additions import Additions
from tfpatch.plan.run.planned_changes import ChangedFile, PlannedChanges

# An old file in these may be compiled again for a new op's sake. Elsewhere, a file that names the
# op is a table of ops, such as the XLA allowlist, and could not be built against the wheel.
_FOLDERS_OF_OPS = (places.OPS, places.USER_OPS, places.KERNELS, places.XLA_KERNELS)


class Impact(StrEnum):
    """What a change means to the tests of a run."""

    # No test could notice it: it is to a document, to a test, or to the rules of the new files.
    NONE = "none"
    # It only adds a new part to a list. The run loads that part by itself.
    WIRING = "wiring"
    # It only adds code, which the run compiles or loads.
    ADDITION = "addition"
    # The run has the changed file in place of the wheel's. plan/swap decides that, on a tree.
    SWAPPED = "swapped"
    # It may build existing code otherwise, as a flag or a newer dependency does.
    BUILD = "build"
    # It may change what existing code does, and the run lacks it.
    BEHAVIOUR = "behaviour"


@dataclass(frozen=True, kw_only=True)
class JudgedChange:
    """A change to an existing file, and what the run does with it."""

    file: ChangedFile
    impact: Impact
    # For a definition or a kernel: the run compiles the file. Only its new ops take effect, since
    # the wheel keeps its own version of the rest.
    is_compiled: bool = False
    # For a module: the statements that the run adds to the wheel's version.
    additions: Additions | None = None

    @property
    def path(self) -> str:
        return self.file.path


def judge(change: ChangedFile, planned: PlannedChanges, new_ops: Collection[str]) -> JudgedChange:
    """Decide what the run does with a change, and what that leaves for a test to notice."""
    is_compiled = _serves_new_op(change, new_ops)
    additions = _additions_to_module(change)
    only_adds_cpp = is_compiled and not change.removed_lines
    only_adds_python = additions is not None and additions.is_whole_change

    if roles.is_read_by_bazel(change.path):
        impact = _impact_on_build(change, planned)
    elif _is_unnoticeable(change, new_ops):
        impact = Impact.NONE
    elif only_wiring.only_wires(change, planned, new_ops):
        impact = Impact.WIRING
    elif only_adds_cpp or only_adds_python:
        impact = Impact.ADDITION
    else:
        impact = Impact.BEHAVIOUR
    return JudgedChange(file=change, impact=impact, is_compiled=is_compiled, additions=additions)


def _serves_new_op(change: ChangedFile, new_ops: Collection[str]) -> bool:
    """Whether the file is a C++ source that defines or computes one of the new ops."""
    path = change.path
    if not change.whole or not path.startswith(_FOLDERS_OF_OPS):
        return False
    if not roles.is_standard_source(path) or roles.is_program(path):
        return False
    return any(cpp.mentions(change.whole.after, op) for op in new_ops)


def _additions_to_module(change: ChangedFile) -> Additions | None:
    """Find what a change adds to a module. Return None for another file, or a syntax error."""
    if not change.whole or not roles.is_python(change.path) or roles.is_program(change.path):
        return None
    try:
        return module_additions.find(change.whole)
    except Misfit:
        return None


def _impact_on_build(change: ChangedFile, planned: PlannedChanges) -> Impact:
    """Judge a change to Starlark. One that names a new file is taken to be that file's rules."""
    for api_list, _ in places.API_INIT_FILES.values():
        if change.path == api_list:
            return Impact.NONE

    new_names = []
    for path in planned.added:
        if roles.is_package_init(path):
            new_names.append(naming.stem(posixpath.dirname(path)))
        elif not roles.is_build_file(path):
            new_names.append(naming.stem(path))
    if only_wiring.names_any(change.added_lines, new_names):
        return Impact.NONE
    return Impact.BUILD


def _is_unnoticeable(change: ChangedFile, new_ops: Collection[str]) -> bool:
    """Whether the change is to nothing that runs when a test imports TensorFlow."""
    path = change.path
    if roles.is_for_the_build(path) or roles.is_program(path) or roles.is_prose(path):
        return True
    if change.whole and change.whole.before == change.whole.after:
        return True  # only its mode differs, or the edits cancel out
    if path == places.RELEASED_OPS:
        return only_wiring.names_any(change.added_lines, new_ops)
    return False
