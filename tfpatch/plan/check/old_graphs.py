"""Changes to a released op that keep its saved graphs from loading."""

from collections.abc import Iterator

from tfpatch.ground.system.errors import Misfit
from tfpatch.model.layout import compatibility, cpp, places
from tfpatch.model.layout.cpp import OpDefinition
from tfpatch.plan.findings import Finding, Severity
from tfpatch.plan.subject import Subject

_CODE = "breaks-old-graphs"


def in_file(subject: Subject, path: str) -> Iterator[Finding]:
    """Check the ops that a changed or deleted file defined before."""
    present = cpp.op_definitions(subject.read(path))
    for name, old in cpp.op_definitions(subject.read_base(path)).items():
        if present.get(name) == old or not subject.was_released(name):
            continue
        if name in present:
            yield from _breaks(subject, old=old, new=present[name], path=path)
            continue
        elsewhere = subject.index.definitions(name) or subject.index.far_definitions(name)
        if elsewhere:
            yield from _breaks(subject, old=old, new=elsewhere[0].op, path=elsewhere[0].path)
        else:
            yield _removed(name, path)


def _removed(op: str, path: str) -> Finding:
    return Finding(
        code=_CODE,
        file=path,
        line=1,
        cause=f"{op} is no longer registered, so graphs that were saved with it do not load",
        fix="Keep it, and mark it .Deprecated().",
        severity=Severity.WARNING,  # a macro from another file may register it now
        about=op,
    )


def _breaks(
    subject: Subject, *, old: OpDefinition, new: OpDefinition, path: str
) -> Iterator[Finding]:
    """Report how the new definition, which is in `path`, breaks graphs saved with the old."""
    if not old.is_literal or not new.is_literal:
        return
    try:
        problems = list(compatibility.breaks(old, new))
    except Misfit:  # another check reports a bad spec
        return

    # Whoever rewrites the op's history means to break it, and upstream's test then passes.
    is_meant = any(_is_history_of(old.name, file) for file in subject.differing)
    severity = Severity.WARNING if is_meant or old.is_conditional else Severity.ERROR
    op = new.name
    for problem in problems:
        yield Finding(
            code=_CODE,
            file=path,
            line=new.line,
            cause=f"graphs that were saved with the released {op} would break: {problem}",
            fix=(
                "Keep the old form, give each new attribute a default, "
                f"or add the op anew as {op}V2."
            ),
            severity=severity,
            about=op,
        )


def _is_history_of(op: str, path: str) -> bool:
    """Whether a file records the released forms of an op."""
    is_its_own = path.startswith(places.OP_HISTORY) and path.endswith(f"/{op}.pbtxt")
    is_for_all_ops = path.startswith(f"{places.OP_HISTORY_FILES}.")  # as old releases have it
    return is_its_own or is_for_all_ops
