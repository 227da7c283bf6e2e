"""An op whose gradient is registered twice, in Python or in C++. The second registration fails."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tfpatch.ground.system.errors import Misfit
from tfpatch.model.layout import naming, places, python_code
from tfpatch.plan.check.twice.sites import Site, changed_last, is_new_op
from tfpatch.plan.findings import Finding, Severity
from tfpatch.plan.subject import Subject, Unreadable

if TYPE_CHECKING:  # most plain patches are checked without the model of ops, which loads slowly
    from tfpatch.model.ops.anatomy import Anatomy

_CODE = "gradient-registered-twice"


def gradients_of_op(subject: Subject, op: "Anatomy") -> Iterator[Finding]:
    """Check that Python registers an op's gradient once at most."""
    return _clashes(subject, op.name, is_new=subject.is_new(op.path))


def gradients_in_file(subject: Subject, path: str) -> Iterator[Finding]:
    """Check the gradients that a changed module has gained."""
    if not _may_register_a_gradient(subject.read(path)):
        return
    try:
        old_lines = python_code.module(subject.read_base(path)).gradient_lines
    except Misfit:
        old_lines = {}
    for op, lines in subject.module(path).gradient_lines.items():
        if len(lines) > len(old_lines.get(op, ())):
            yield from _clashes(subject, op, is_new=is_new_op(subject, op), also_in=[path])


def _may_register_a_gradient(data: bytes) -> bool:
    return any(function.encode() in data for function in python_code.GRADIENT_FUNCTIONS)


def _clashes(
    subject: Subject, op: str, *, is_new: bool, also_in: Sequence[str] = ()
) -> Iterator[Finding]:
    """Report each registration of an op's gradient but the first.

    `also_in` are modules to read that the search may leave out, such as tests.
    """
    folders = [] if is_new else [places.PYTHON]
    sites = []
    for path in changed_last(subject, [*also_in, *subject.index.modules_with(op, folders)]):
        sites += _sites_in_module(subject, op, path)

    for earlier, later in itertools.pairwise(sites):
        where = earlier.seen_from(later)
        # Where `import tensorflow` loads one module, nobody can import the other.
        always_meet = (
            earlier.path == later.path
            or _is_always_imported(subject, earlier.path)
            or _is_always_imported(subject, later.path)
        )
        yield Finding(
            code=_CODE,
            file=later.path,
            line=later.line,
            cause=f"the gradient of {op} is registered in {where} too, so importing both fails",
            fix=f"Remove this one or that on line {earlier.line}. NotDifferentiable counts as one.",
            severity=Severity.ERROR if always_meet else Severity.WARNING,
            about=op,
        )


def _sites_in_module(subject: Subject, op: str, path: str) -> list[Site]:
    data = subject.read(path)
    quotes_the_op = f'"{op}"'.encode() in data or f"'{op}'".encode() in data
    if not quotes_the_op or not _may_register_a_gradient(data):  # which spares parsing it
        return []
    try:
        lines = subject.module(path).gradient_lines.get(op, ())
    except Unreadable:  # another check reports the syntax of a changed file
        return []
    return [Site(path, line) for line in lines]


def _is_always_imported(subject: Subject, path: str) -> bool:
    """Whether one of the modules that gather TensorFlow's gradients imports this one."""
    name = naming.module_name(path)
    for importer in (places.GRADIENTS_PY, places.STANDARD_OPS_PY):
        imports = subject.module(importer).imports
        if name in imports or f"{name}.*" in imports:
            return True
    return False


def native_gradients_in_file(subject: Subject, path: str) -> Iterator[Finding]:
    """Check the gradients that a changed C++ file has gained."""
    data = subject.read(path)
    if b"_GRADIENT" not in data:
        return
    # Late, so that a plain patch to any other file loads no reader of C++.
    from tfpatch.model.layout.registrations import gradients_in

    gained = Counter(gradients_in(data)) - Counter(gradients_in(subject.read_base(path)))
    for gradient in gained:
        others = set(subject.index.sources_with(f'"{gradient.op}"', [gradient.registry])) - {path}
        sites = []
        for file in (*sorted(others), path):
            for registered in gradients_in(subject.read(file)):
                if registered == gradient:
                    sites.append(Site(file, registered.line))
        if len(sites) > 1:
            yield _native_finding(gradient.op, earlier=sites[-2], later=sites[-1])


def _native_finding(op: str, *, earlier: Site, later: Site) -> Finding:
    where = earlier.seen_from(later)
    return Finding(
        code=_CODE,
        file=later.path,
        line=later.line,
        cause=f"the C++ gradient of {op} is registered in {where} too, so loading both aborts",
        fix=f"Remove this one or that on line {earlier.line}.",
        # No program need link two files of gradients together.
        severity=Severity.ERROR if earlier.path == later.path else Severity.WARNING,
        about=op,
    )
