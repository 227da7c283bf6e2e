"""Lists the checks of ops and their files: those of the wiring rules, and the others."""

from collections.abc import Callable, Iterable, Iterator

from tfpatch.model.layout import places
from tfpatch.model.layout.packages import Rule
from tfpatch.model.ops import roles
from tfpatch.model.ops.anatomy import Anatomy
from tfpatch.plan import exports
from tfpatch.plan.check import (
    api_defs,
    generated_calls,
    hidden_names,
    native,
    public_names,
    python,
    sources,
    twice,
)
from tfpatch.plan.findings import Finding
from tfpatch.plan.subject import Subject
from tfpatch.plan.wiring.rules import RULES

FileCheck = Callable[[Subject, str], Iterable[Finding]]


def _names_of_op(subject: Subject, op: Anatomy) -> Iterator[Finding]:
    names = exports.of_op(subject, op)
    yield from public_names.exported_once(subject, names)
    yield from python.goldens_have_the_arguments(subject, names)


def _added_names(subject: Subject) -> Iterator[Finding]:
    yield from public_names.exported_once(subject, exports.added(subject))
    yield from python.goldens_have_the_arguments(subject, exports.added_in_python(subject))


OF_OP: tuple[Callable[[Subject, Anatomy], Iterable[Finding]], ...] = (
    native.definition,
    native.kernels,
    api_defs.of_op,
    twice.kernels_of_op,
    twice.gradients_of_op,
    hidden_names.in_generated_function,
    _names_of_op,
    *(rule.check_op for rule in RULES),
)
OF_CHANGES: tuple[Callable[[Subject], Iterable[Finding]], ...] = (
    _added_names,
    *(rule.check_changes for rule in RULES),
)
_OF_SOURCE: tuple[FileCheck, ...] = (sources.placement, *(rule.check_file for rule in RULES))


def of_file(subject: Subject, path: str) -> list[FileCheck]:
    """Return the checks for a file that has changed, or that is a part of an op."""
    is_changed = subject.is_changed(path)
    checks: list[FileCheck] = []

    if roles.op_of_api_def(path) and is_changed:
        checks.append(api_defs.placement)

    elif roles.is_cpp(path):
        checks += _OF_SOURCE
        if is_changed:
            checks.append(sources.includes_exist)
        if is_changed and not roles.is_test_code(path):
            checks.append(native.ops_of_kernels_exist)

    elif roles.is_python(path) and path.startswith(places.PYTHON):
        checks += [*_OF_SOURCE, generated_calls.in_file]
        if roles.is_python_test(path):
            checks += [python.test_runs, public_names.used]
        elif is_changed:
            checks.append(python.ops_of_gradients_exist)

    elif is_changed and _is_new_python_test(subject, path):
        checks.append(python.test_runs)
    return checks


def _is_new_python_test(subject: Subject, path: str) -> bool:
    # Another project's macros may supply a runner, which TensorFlow's do not.
    if not roles.is_python_test(path) or not path.startswith(f"{places.TOP}/"):
        return False
    return not subject.read_base(path) and subject.packages.test_of(path) is not None


def rules_of(subject: Subject, op: Anatomy) -> Iterator[Rule]:
    """Yield the Bazel rules that build an op, and then the aggregates that link those."""
    packages = subject.packages
    if op.generated:
        yield op.generated
    yield from filter(None, map(packages.compiler_of, op.files))

    yield places.all_ops(packages)
    if op.kernels:
        yield places.all_kernels(packages)
    if op.xla_kernels:
        yield places.all_xla_kernels(packages)
    if op.wrappers:
        yield places.compiler_of(packages, places.STANDARD_OPS_PY)
    if op.gradients:
        yield places.compiler_of(packages, places.GRADIENTS_PY)
