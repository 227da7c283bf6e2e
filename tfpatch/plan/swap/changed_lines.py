"""Tell which lines of a file a change touched, and which of those ran.

The source decides which lines hold code, so code that was never compiled counts as changed and not
run. A line is reported as run only where a count shows it. Where a count could have been earned
by other code, the answer is no.
"""

import itertools
from collections.abc import Mapping

from tfpatch.ground.text import syntax
from tfpatch.model.ops.roles import PYTHON_ENDING
from tfpatch.plan.run.only_wiring import names_any
from tfpatch.plan.swap.finding import cpp_units, python_units
from tfpatch.plan.swap.lines import cpp, python
from tfpatch.plan.swap.proof import FileCoverage, Observed


def coverage_of(
    path: str, *, before: bytes, after: bytes, observed: Observed, sources: Mapping[str, bytes]
) -> FileCoverage:
    """Return the changed lines of a file of C++ or Python, and those of them that ran.

    `before` is empty for an added file. `sources` are the files whose lines were counted, after
    the change: a constant or a macro has run if a line of theirs that ran uses it.
    """
    is_python = path.endswith(PYTHON_ENDING)
    if is_python and not syntax.parses(after):
        return FileCoverage(path=path, changed=(1,), ran=())

    same_language = {path: after}
    for other, data in sources.items():
        is_readable = not is_python or syntax.parses(data)
        if other != path and other.endswith(PYTHON_ENDING) == is_python and is_readable:
            same_language[other] = data

    verdicts = python.verdicts if is_python else cpp.verdicts
    changed = set()
    ran = set()
    for line, has_run in verdicts(path, before=before, observed=observed, sources=same_language):
        changed.add(line)
        if has_run:
            ran.add(line)
    if not changed and before and _chooses_other_code(before, after, is_python=is_python):
        changed.add(_first_line_that_differs(before, after))
    return FileCoverage(
        path=path, changed=tuple(sorted(changed)), ran=tuple(sorted(ran)), is_new=not before
    )


def _chooses_other_code(before: bytes, after: bytes, *, is_python: bool) -> bool:
    """Whether a name is imported from elsewhere, or an `#if` differs. No count can show either."""
    if not is_python:
        return cpp_units.conditions(before) != cpp_units.conditions(after)
    if not syntax.parses(before):
        return False
    names = python_units.rebound_imports(python_units.units(before), python_units.units(after))
    return names_any([after], names)


def _first_line_that_differs(before: bytes, after: bytes) -> int:
    pairs = itertools.zip_longest(before.split(b"\n"), after.split(b"\n"))
    return next(number for number, (old, new) in enumerate(pairs, start=1) if old != new)
