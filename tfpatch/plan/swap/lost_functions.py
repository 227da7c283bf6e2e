"""Functions whose definition a change deletes, and that are still declared or called.

A full build would not link. A swap would load, since the wheel exports the old definition, and that
one would run. This goes by names, so it may refuse a change that leaves a namesake behind.
"""

import re
from collections.abc import Iterable

from tfpatch.model.ops import roles
from tfpatch.model.tree.view import Tree, contents
from tfpatch.plan.run.planned_changes import PlannedChanges
from tfpatch.plan.run.reasons import Cause, Reason

_COMMENT = re.compile(rb"//[^\n]*|/\*.*?\*/", re.DOTALL)
_PARAMETERS_AND_BRACE = rb"\([^;{}]*\{"
# TensorFlow's style starts a definition outside of a class in the first column.
_DEFINITION = re.compile(
    rb"^(?=\w)[^\n(;=]*?(?:\b(?P<owner>\w+)(?:<[^\n(]*>)?::)?(?P<name>~?\b\w+)"
    + _PARAMETERS_AND_BRACE,
    re.MULTILINE,
)


def find(planned: PlannedChanges, sources: Iterable[str]) -> dict[str, Reason]:
    """Return a reason for each of these changed sources that has lost such a function."""
    edited = [*planned.added, *(change.path for change in planned.changed)]
    edited = list(filter(roles.is_cpp, edited))
    all_before = _code(planned.base, edited)
    all_after = _code(planned.tree, edited)

    reasons = {}
    for path in sources:
        header = path.removesuffix(roles.SOURCE_ENDING) + roles.HEADER_ENDING
        remaining = _code(planned.tree, [path, header])
        for owner, name in sorted(_defined(planned.base, path) - _defined(planned.tree, path)):
            is_macro = name.isupper()
            has_moved = _bodies(name, all_after) >= _bodies(name, all_before)
            is_named = owner in remaining and re.search(rb"(?<![\w~])%s\(" % name, remaining)
            if is_named and not has_moved and not is_macro:
                reasons[path] = Reason(Cause.REMOVES_DEFINITION, name=name.decode())
    return reasons


def _code(tree: Tree, paths: Iterable[str]) -> bytes:
    return b"\n".join(_COMMENT.sub(b"", contents(tree, path)) for path in paths)


def _defined(tree: Tree, path: str) -> set[tuple[bytes, bytes]]:
    """Pair the name of each function that a file defines with its class, which may be empty."""
    return set(_DEFINITION.findall(_code(tree, [path])))


def _bodies(name: bytes, code: bytes) -> int:
    return len(re.findall(rb"(?<![\w~])" + name + _PARAMETERS_AND_BRACE, code))
