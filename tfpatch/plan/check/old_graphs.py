"""Changes to a released op that keep its saved graphs from loading."""

from collections.abc import Iterator

from tfpatch.ground.system.errors import Misfit
from tfpatch.model.layout import compatibility, cpp, places
from tfpatch.model.layout.cpp import OpDefinition
from tfpatch.model.ops.source_index import Definition
from tfpatch.model.tree.view import contents
from tfpatch.plan.check.findings import ERROR, WARNING, Finding
from tfpatch.plan.check.subject import Subject

_FIX = "Keep the old form, give each new attribute a default, or add the op anew as {}V2."


def in_file(subject: Subject, path: str) -> Iterator[Finding]:
    """Check the ops that a changed or deleted file defined before."""
    present = cpp.op_definitions(subject.read(path))
    for name, old in cpp.op_definitions(contents(subject.base, path)).items():
        if present.get(name) == old or not subject.was_released(name):
            continue
        # Whoever rewrites the op's history means to break it, and upstream's test then passes.
        is_meant = any(_is_history_of(name, other) for other in subject.differing)
        severity = WARNING if is_meant or old.is_conditional else ERROR
        if name in present:
            definitions = [Definition(path, present[name])]
        else:
            definitions = subject.index.definitions(name) or subject.index.far_definitions(name)
        if definitions:
            yield from _changed(old, *definitions[0], severity)
        else:
            # A macro from another file may register it now.
            cause = f"{name} is no longer registered, so graphs that were saved with it do not load"
            yield Finding(
                "breaks-old-graphs",
                path,
                1,
                cause,
                "Keep it, and mark it .Deprecated().",
                WARNING,
                name,
            )


def _is_history_of(op: str, path: str) -> bool:
    is_its_own = path.endswith(f"/{op}.pbtxt") or "ops_history." in path  # once one file for all
    return path.startswith(places.OP_HISTORY) and is_its_own


def _changed(old: OpDefinition, path: str, new: OpDefinition, severity: str) -> Iterator[Finding]:
    if not (old.is_literal and new.is_literal):
        return
    try:
        problems = list(compatibility.breaks(old, new))
    except Misfit:  # that is a bad-op-spec
        return
    for problem in problems:
        cause = f"graphs that were saved with the released {new.name} would break: {problem}"
        yield Finding(
            "breaks-old-graphs",
            path,
            new.line,
            cause,
            _FIX.format(new.name),
            severity,
            about=new.name,
        )
