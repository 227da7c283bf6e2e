"""Arguments that hide a builtin which their own Python function calls."""

import ast
from collections.abc import Iterator

from tfpatch.ground.system.errors import Misfit
from tfpatch.model.layout import api, specs
from tfpatch.model.layout.cpp import OpDefinition
from tfpatch.model.ops.anatomy import Anatomy
from tfpatch.model.tree.view import contents
from tfpatch.plan.check.findings import ERROR, WARNING, Finding
from tfpatch.plan.check.python import definitions_of
from tfpatch.plan.check.subject import Subject

# What TensorFlow's generator may call in an op's function. It renames keywords, and not these.
_OF_THE_GENERATOR = ("dict", "isinstance", "len", "list", "tuple")
# An argument named `filter`, `map` or `type` may well be a function.
_NEVER_PASSED = (
    *_OF_THE_GENERATOR,
    "abs",
    "all",
    "any",
    "float",
    "int",
    "max",
    "min",
    "range",
    "str",
    "sum",
)


def in_generated_function(subject: Subject, op: Anatomy) -> Iterator[Finding]:
    definitions = definitions_of(subject, op.name)
    signature = api.op_signature(op.definition, definitions)
    if not signature or not api.op_exports(op.definition, definitions):
        return
    try:
        called = _always_called(op.definition)
    except Misfit:  # that is a bad-op-spec
        return
    fix = "Rename it, or give it a `rename_to` in the op's api_def."
    for name in signature.arguments:
        if name in called:
            cause = f"the argument {name} of {op.name} hides a builtin that its Python calls"
            yield Finding(
                "hidden-builtin",
                op.path,
                op.definition.line,
                cause,
                fix,
                ERROR if op.generated else WARNING,
            )
        elif name in _OF_THE_GENERATOR and not subject.is_released(op.name):
            cause = f"the argument {name} of {op.name} hides a builtin that its Python may call"
            yield Finding("hidden-builtin", op.path, op.definition.line, cause, fix, WARNING)


def _always_called(op: OpDefinition) -> set[str]:
    """The builtins with which the generated function checks and flattens this op's lists."""
    inputs = [specs.argument(spec) for spec in op.inputs]
    if any(argument.count for argument in inputs):
        return {"isinstance", "len", "list", "tuple"}
    called = set()
    for attribute in map(specs.attribute, op.attrs):
        if attribute.is_list and any(argument.type == attribute.name for argument in inputs):
            called.add("list")
        elif attribute.is_list:
            called |= {"isinstance", "list", "tuple"}
    return called


def in_module(subject: Subject, path: str) -> Iterator[Finding]:
    """Check the calls that a changed module has gained."""
    source, old = subject.read(path).splitlines(), set(contents(subject.base, path).splitlines())
    for function in subject.module(path).nodes:
        if not isinstance(function, ast.FunctionDef):
            continue
        hiding = {argument.arg for argument in (*function.args.args, *function.args.kwonlyargs)}
        hiding.intersection_update(_NEVER_PASSED)
        for node in ast.walk(function) if hiding else ():
            if not isinstance(node, ast.Call):
                continue
            name = ast.unparse(node.func)
            if name in hiding and source[node.lineno - 1] not in old:
                cause = f"{function.name} calls its own argument {name}, and not the builtin"
                yield Finding(
                    "hidden-builtin",
                    path,
                    node.lineno,
                    cause,
                    "Rename the argument.",
                    WARNING,
                )
