"""Arguments that hide a builtin which their own Python function calls, as one named `len` does."""

import ast
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tfpatch.ground.system.errors import Misfit
from tfpatch.model.layout import api, specs
from tfpatch.model.layout.cpp import OpDefinition
from tfpatch.plan.findings import Finding, Severity
from tfpatch.plan.subject import Subject

if TYPE_CHECKING:  # most plain patches are checked without the model of ops, which loads slowly
    from tfpatch.model.ops.anatomy import Anatomy

_CODE = "hidden-builtin"
# What TensorFlow's generator may call in an op's function. It renames keywords, but not these.
_CALLED_BY_THE_GENERATOR = ("dict", "isinstance", "len", "list", "tuple")
# Nobody passes a function as one of these, as they well may for `filter`, `map` or `type`.
_NEVER_A_CALLBACK = (
    *_CALLED_BY_THE_GENERATOR,
    *("abs", "all", "any", "float", "int", "max", "min", "range", "str", "sum"),
)


def in_generated_function(subject: Subject, op: "Anatomy") -> Iterator[Finding]:
    """Check the arguments of the function that TensorFlow generates for an op."""
    api_defs = subject.api_defs_of(op.name)
    signature = api.op_signature(op.definition, api_defs)
    if not signature or not api.op_exports(op.definition, api_defs):
        return
    try:
        always_called = _always_called(op.definition)
    except Misfit:  # another check reports a bad spec
        return

    for name in signature.arguments:
        if name in always_called:
            verb = "calls"
            severity = Severity.ERROR if op.generated else Severity.WARNING
        elif name in _CALLED_BY_THE_GENERATOR and not subject.is_released(op.name):
            verb = "may call"
            severity = Severity.WARNING
        else:
            continue
        yield Finding(
            code=_CODE,
            file=op.path,
            line=op.definition.line,
            cause=f"the argument {name} of {op.name} hides a builtin that its Python {verb}",
            fix="Rename it, or give it a `rename_to` in the op's api_def.",
            severity=severity,
        )


def _always_called(op: OpDefinition) -> set[str]:
    """Return the builtins with which the generated function checks and flattens an op's lists."""
    inputs = [specs.argument(spec) for spec in op.inputs]
    if any(argument.count for argument in inputs):
        return {"isinstance", "len", "list", "tuple"}

    input_types = {argument.type for argument in inputs}
    called = set()
    for attribute in map(specs.attribute, op.attrs):
        if not attribute.is_list:
            continue
        called.add("list")
        if attribute.name not in input_types:  # then the caller passes it, and it is checked
            called |= {"isinstance", "tuple"}
    return called


def in_module(subject: Subject, path: str) -> Iterator[Finding]:
    """Check the calls that a changed module has gained."""
    suspect_lines = _new_lines_that_name_a_builtin(subject, path)
    if not suspect_lines:  # which spares parsing the module
        return
    for function in subject.module(path).all_statements:
        if not isinstance(function, ast.FunctionDef):
            continue
        for name, line in _calls_of_own_arguments(function):
            if line in suspect_lines:
                yield Finding(
                    code=_CODE,
                    file=path,
                    line=line,
                    cause=f"{function.name} calls its own argument {name}, and not the builtin",
                    fix="Rename the argument.",
                    severity=Severity.WARNING,
                )


def _new_lines_that_name_a_builtin(subject: Subject, path: str) -> set[int]:
    """Return the numbers of the lines that a module has gained, and that may call a builtin."""
    builtin = re.compile(rf"\b({'|'.join(_NEVER_A_CALLBACK)})\b".encode())
    old_lines = set(subject.read_base(path).splitlines())
    numbers = set()
    for number, line in enumerate(subject.read(path).splitlines(), start=1):
        if line not in old_lines and builtin.search(line):
            numbers.add(number)
    return numbers


def _calls_of_own_arguments(function: ast.FunctionDef) -> Iterator[tuple[str, int]]:
    """Yield the name and line of each call of an argument that is named as a builtin."""
    arguments = {argument.arg for argument in (*function.args.args, *function.args.kwonlyargs)}
    hiding = arguments.intersection(_NEVER_A_CALLBACK)
    if not hiding:
        return
    for node in ast.walk(function):
        match node:
            case ast.Call(ast.Name(name)) if name in hiding:
                yield name, node.lineno
