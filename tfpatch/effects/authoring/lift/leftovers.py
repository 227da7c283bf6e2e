"""Names whatever else in the source concerns the ops."""

import ast
import re
from collections.abc import Collection, Sequence

from tfpatch.effects.authoring.lift.python import modules
from tfpatch.effects.authoring.lift.python.modules import Module
from tfpatch.effects.authoring.lift.result import SEARCHED_FOLDERS, Form, Lifting
from tfpatch.ground.text import syntax
from tfpatch.model.layout import places, python_code
from tfpatch.model.layout.packages import Packages
from tfpatch.model.layout.rules import Rule
from tfpatch.model.ops import roles
from tfpatch.model.ops.parts import OpParts

_MACRO = re.compile(r"\w+(=.*)?")  # and not the label of a condition
# These turn off the kernels for which MLIR generates others, and a set has none of those.
_FOR_GENERATED_KERNELS = "-DMLIR_GENERATED_"


def name(lifting: Lifting, ops: Sequence[OpParts]) -> None:
    """List each file that has an op's name as a string, and of which nothing was said yet."""
    known: set[str] = set()
    for taken in lifting.taken.values():
        known.update([taken.origin, *taken.lenders])
    known.update(left.path for left in lifting.left)
    known.add(places.XLA_ALLOWLIST)  # wiring makes these entries
    known.add(places.GRADIENT_EXCLUSIONS)

    for op in ops:
        for path in _files_that_name(lifting, op.op):
            if path not in known:
                lifting.leave(path, f"it names {op.op}")
        _name_dropped_python(lifting, op.op)
        for path, _ in op.definitions[1:]:
            lifting.leave(path, f"it has a second definition of {op.op}")
        if not op.kernels and not op.xla_kernels:
            lifting.leave(op.definitions[0].path, f"no kernel of {op.op} was found in the tree")
        if lifting.target and lifting.target.index.far_definitions(op.op):
            lifting.leave(op.definitions[0].path, f"the target has an op {op.op} already")


def _name_dropped_python(lifting: Lifting, op: str) -> None:
    """List the statements that have an op's name as a string, and were cut from their module."""
    for origin in dict.fromkeys(taken.origin for taken in lifting.taken.values()):
        if not roles.is_python(origin) or roles.is_python_test(origin):
            continue
        for statement in _not_taken(lifting, Module(origin, lifting.source.index.read(origin))):
            if op in syntax.strings_in(statement):
                lifting.leave(origin, f"line {statement.lineno} names {op}")


def name_users_of(lifting: Lifting, wrappers: Collection[str]) -> None:
    """List the statements that use a wrapper and were not taken, such as a dispatcher for it.

    The wrappers are given by their full names in the source.
    """
    words = {wrapper.rpartition(".")[2] for wrapper in wrappers}
    for module in modules.with_any(lifting, words, tests=False):
        for statement in _not_taken(lifting, module):
            user = (
                ", ".join(sorted(modules.names_bound_by(statement))) or f"line {statement.lineno}"
            )
            for wrapper in sorted(module.full_names_in(statement).intersection(wrappers)):
                lifting.leave(module.path, f"{user} {_use_of(wrapper, statement)}")


def _use_of(wrapper: str, statement: ast.stmt) -> str:
    function = wrapper.rpartition(".")[2]
    match statement:
        case ast.Expr(ast.Call(ast.Call(callee))) if python_code.last_name(callee) == "tf_export":
            return f"makes {function} public, which a set can do only with a decorator"
    return f"uses the wrapper {function}"


def _not_taken(lifting: Lifting, module: Module) -> list[ast.stmt]:
    """Return the statements of a module of the source that no file of the set has."""
    kept_labels: set[str] = set()
    for taken in lifting.taken.values():
        if taken.origin != module.path:
            continue
        if taken.form is Form.WHOLE:
            return []
        kept_labels.update(map(_label_of, Module(taken.path, taken.data).statements))
    return [statement for statement in module.statements if _label_of(statement) not in kept_labels]


def _label_of(statement: ast.stmt) -> str:
    """Return what a statement is known by in its copy, whose calls may have been rewritten."""
    return ", ".join(sorted(modules.names_bound_by(statement))) or ast.unparse(statement)


def _files_that_name(lifting: Lifting, op: str) -> list[str]:
    index = lifting.source.index
    string = f'"{op}"'
    paths = lifting.source.cpp_files_with(string)
    paths += index.modules_with(string, SEARCHED_FOLDERS)
    paths += index.modules_with(f"'{op}'", SEARCHED_FOLDERS)
    paths += index.holding(SEARCHED_FOLDERS, roles.TABLEGEN_ENDING, string)
    return paths


def name_flags(lifting: Lifting) -> None:
    """List the flags that the source's rules give to the C++ that was taken."""
    packages = Packages(lifting.source.tree)
    for taken in lifting.taken.values():
        rule = packages.compiler_of(taken.origin) if roles.is_cpp(taken.origin) else None
        flags = _flags_of(rule) if rule else []
        if flags:
            reason = f"its rule has {' '.join(flags)}; a set states flags in `copts` and `linkopts`"
            lifting.leave(taken.origin, reason)


def _flags_of(rule: Rule) -> list[str]:
    flags = []
    for attribute, value in rule.call.attributes.items():
        if attribute in ("copts", "linkopts"):
            flags += [text for text in syntax.strings_in(value) if text.startswith("-")]
        elif attribute in ("defines", "local_defines"):
            flags += [f"-D{text}" for text in syntax.strings_in(value) if _MACRO.fullmatch(text)]
    return [flag for flag in dict.fromkeys(flags) if not flag.startswith(_FOR_GENERATED_KERNELS)]
