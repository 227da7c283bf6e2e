"""Telling a fault of the change from a limit of the swap, when code does not compile or load.

The test is a control: the same swap, with the files as they were. If that fails too, the change is
refused. If it works, the change has failed.
"""

import re
from collections.abc import Callable, Mapping

from tfpatch.effects.addon import library
from tfpatch.effects.addon.objects import Compiled
from tfpatch.effects.results import logs
from tfpatch.effects.results.report import RunReport
from tfpatch.effects.swap.building import Builder
from tfpatch.effects.swap.sides import Loading, Side
from tfpatch.model.layout import cpp
from tfpatch.model.ops import roles
from tfpatch.plan.run.reasons import Cause

_MISSING_HEADER = re.compile(r"fatal error: '?([^\s':]+)(?:' file not found|: No such file)")


def judge_compiles(
    outcomes: Mapping[str, Compiled],
    *,
    builder: Builder,
    control: Callable[[], Builder],
    report: RunReport,
) -> None:
    """Report each file as built, as failed, or as refused."""
    limits = {}
    suspects = []
    for path, compiled in outcomes.items():
        if compiled.object:
            continue
        missing = _MISSING_HEADER.search(compiled.messages)
        if missing and _only_a_build_has(missing[1], builder):
            limits[path] = f"it needs {missing[1]}, which the wheel lacks"
        elif path not in builder.description.added:
            suspects.append(path)

    if suspects:
        for path, old in control().compile(suspects).items():
            if not old.object:
                limits[path] = (
                    "it does not compile against this wheel, even without the change: "
                    + _first_error(old.messages)
                )
    unexplained = [path for path, one in outcomes.items() if not one.object and path not in limits]
    generated = _input_of_generator(builder)
    if generated:
        # The wheel's generated headers are the old ones, so no error is surely the change's.
        for path in unexplained:
            limits[path] = f"it does not compile, perhaps for want of the change to {generated}"
        unexplained = []
    for path in _mended_by_trees_headers(unexplained, builder):
        limits[path] = (
            f"it needs newer code than the wheel has: {_first_error(outcomes[path].messages)}"
        )

    for path, compiled in outcomes.items():
        if path in limits:
            report.refusals.setdefault(path, limits[path])
        else:
            library.report_compile(path, compiled, report)


def _input_of_generator(builder: Builder) -> str | None:
    """Return a changed file, such as a proto, from which a build would generate headers."""
    for path, reason in builder.description.swap.refusals.items():
        if reason.cause in (Cause.NEEDS_GENERATOR, Cause.IS_OUTSIDE_LIBRARY):
            return path
    return None


def _only_a_build_has(header: str, builder: Builder) -> bool:
    """Whether a missing header is generated or another library's, and so no misspelling."""
    if header in builder.headers.unavailable:
        return True
    # If no staged file names it, one of the wheel's own headers does.
    return not any(header.encode() in text for text in builder.stage.files.values())


def _mended_by_trees_headers(paths: list[str], builder: Builder) -> list[str]:
    """Find those of the files that compile once the tree's headers replace the wheel's."""
    if not paths or not builder.headers.differing:
        return []
    builder.stage.add(builder.headers.differing)
    return [path for path, compiled in builder.compile(paths).items() if compiled.object]


def _first_error(messages: str) -> str:
    for line in messages.splitlines():
        if "error" in line:
            return line.strip()
    return logs.tail(messages).strip()


def judge_loading(
    loading: Loading, *, side: Side, control: Callable[[], Side | None], report: RunReport
) -> None:
    """Report what kept a side from loading, or from being reached by the wheel's code."""
    description = side.builder.description
    report.problems += loading.problems
    report.public_names = loading.public_names
    if not loading.error:
        for path in description.swap.changed:
            if _is_helper(path, description.files[path].data) and path not in loading.redirected:
                report.refusals[path] = "it registers nothing, and the wheel exports none of it"
        return

    old_side = control() if description.swap.changed else None
    old_error = old_side.load().error if old_side else ""
    if old_error:
        reason = f"it cannot be swapped in, even without the change: {_gist(old_error)}"
    elif loading.lacks_symbol and description.swap.changed:
        # Either the change forgot a definition or the wheel hides it. Only a build can tell.
        reason = _gist(loading.error)
    else:
        report.problems.append(loading.error)
        return
    for path in description.swap.changed:
        report.refusals.setdefault(path, reason)


def _is_helper(path: str, data: bytes) -> bool:
    return roles.is_cpp_source(path) and not cpp.may_register(data)


def _gist(error: str) -> str:
    """Shorten an error to its headline, and a line after it that names the cause."""
    headline, *details = error.splitlines()
    for line in reversed(details):
        if re.search(r"Error\b|Check failed|\bF \S+:\d+\]|^F\d{4} ", line):
            return f"{headline}: {line.strip()}"
    return headline
