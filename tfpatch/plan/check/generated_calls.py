"""Checks a module's use of the generated `gen_` modules, which no source tree holds.

What such a module would have is worked out from the op library that its rule wraps.
"""

import ast
import difflib
import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from tfpatch.ground.system.errors import did_you_mean
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import api, cpp, naming, places
from tfpatch.model.layout.api import Signature
from tfpatch.model.layout.cpp import OpDefinition
from tfpatch.model.layout.packages import Rule
from tfpatch.model.layout.python_code import Use
from tfpatch.model.ops import roles
from tfpatch.plan.findings import Finding
from tfpatch.plan.subject import Subject

# A generated module's ops, by the name of each one's function without outer underscores.
Functions = dict[str, OpDefinition]

_GENERATED_NAME = re.compile(
    r"(?P<module>tensorflow\.python\.(?:\w+\.)*gen_\w+)(?:\.(?P<member>\w+|\*))?.*"
)
_USER_OPS_MODULE = naming.module_name(places.USER_OPS_PY)


class _Reference(NamedTuple):
    """A generated module, and the member of it that a name leads to, if any."""

    module: str
    member: str


def in_file(subject: Subject, path: str) -> Iterator[Finding]:
    """Find the generated modules and functions that a file uses wrongly, or that do not exist."""
    module = subject.module(path)
    imports = [Use(name=name, line=line, call=None) for name, line in module.imports.items()]

    functions_by_module: dict[str, Functions] = {}
    for use in (*imports, *module.uses):
        reference = _reference(subject, use.name)
        if not reference:
            continue
        if reference.module not in functions_by_module:
            generators = subject.owners.of_module(reference.module)
            if not generators:
                yield from _unknown_module(subject, reference.module, path=path, line=use.line)
            functions_by_module[reference.module] = _functions(subject, generators)

        functions = functions_by_module[reference.module]
        # Such a module also has private helpers, and classes named after its ops.
        is_function = reference.member.islower() and not reference.member.startswith("_")
        if functions and is_function:
            yield from _check_use(subject, path, use, reference=reference, functions=functions)


def _reference(subject: Subject, name: str) -> _Reference | None:
    """Return what a dotted name refers to, if that is a generated module or in one."""
    if name.startswith(f"{_USER_OPS_MODULE}."):
        member = name.removeprefix(f"{_USER_OPS_MODULE}.").partition(".")[0]
        return _passed_on_by_user_ops(subject, member)
    match = _GENERATED_NAME.fullmatch(name)
    if not match:
        return None
    return _Reference(module=match["module"], member=match["member"] or "")


def _passed_on_by_user_ops(subject: Subject, member: str) -> _Reference | None:
    """user_ops.py has all the functions of its generated module, beside its own definitions."""
    imports = subject.module(places.USER_OPS_PY).imports
    own_definition = rf"^(def |class )?{re.escape(member)}\b".encode()
    if re.search(own_definition, subject.read(places.USER_OPS_PY), re.MULTILINE):
        return None
    for name in imports:
        if name.endswith("gen_user_ops.*"):
            return _Reference(module=name.removesuffix(".*"), member=member)
    return None


def _check_use(
    subject: Subject, path: str, use: Use, *, reference: _Reference, functions: Functions
) -> Iterator[Finding]:
    name = reference.member
    op = functions.get(name.removesuffix("_eager_fallback").strip("_"))
    if op:
        is_fallback = name.strip("_") not in functions  # which takes other arguments
        if use.call and not is_fallback:
            yield from _check_call(subject, path, use.call, op=op, function=name)
        return
    if _may_come_with(subject, reference):
        return

    nearest = difflib.get_close_matches(name, sorted(functions), n=1)
    meant_op = functions[nearest[0]].name if nearest else ""
    short_module = reference.module.rpartition(".")[2]
    yield Finding(
        code="unknown-function",
        file=path,
        line=use.line,
        cause=f"{short_module} has no function {name}{did_you_mean(name, nearest)}",
        fix="Use the op's name in snake_case.",
        about=meant_op,
    )


def _unknown_module(subject: Subject, module: str, *, path: str, line: int) -> Iterator[Finding]:
    """Yield the finding for a module that has no wrapper rule, unless it may exist all the same."""
    file = naming.module_file(module)
    package = subject.packages.label_of(file).package
    build_text = subject.read(subject.packages.build_path(package) or "")
    # It may be written by hand, or be the output of a rule of another kind.
    if subject.tree.read(file) or posixpath.basename(file).encode() in build_text:
        return

    others = []
    for rule in subject.packages.rules(package).values():
        if rule.is_generated_wrapper:
            others.append(places.generated_module(rule).rpartition(".")[2])
    name = naming.stem(file)
    group = name.removeprefix(naming.generated_module(""))
    yield Finding(
        code="unknown-module",
        file=path,
        line=line,
        cause=f"no rule generates {module}{did_you_mean(name, others)}",
        fix=f"Mend the name, or add a rule named {naming.wrapper_rule(group)}.",
    )


# What a generated module has


def _functions(subject: Subject, generators: list[Rule]) -> Functions:
    """Return the functions that the first rule generates, or none if source cannot tell."""
    if not generators or not generators[0].is_generated_wrapper:
        return {}
    key = (_functions, generators[0].label)  # an op's wrapper, gradient and tests all ask
    if key not in subject.memo:
        subject.memo[key] = _generated_by(subject, generators[0])
    functions: Functions = subject.memo[key]
    return functions


def _generated_by(subject: Subject, generator: Rule) -> Functions:
    functions = {}
    for library in _wrapped_libraries(subject, generator):
        paths = _definition_files(subject, library) if library else []
        if not paths:  # this library may have any op
            return {}
        for path in paths:
            for op in cpp.op_definitions(subject.read(path)).values():
                functions[naming.snake_case(op.name).strip("_")] = op
    return functions


def _wrapped_libraries(subject: Subject, generator: Rule) -> list[Rule | None]:
    labels = generator.deps or [places.default_op_library(generator)]
    return [_op_library(subject, label) for label in labels]


def _op_library(subject: Subject, label: Label) -> Rule | None:
    """Return the library behind a label, which may be an alias."""
    rule = subject.packages.rule(label)
    if not rule:  # a loop in core/BUILD makes an alias of each library in core/ops
        return subject.packages.rules(places.OPS).get(label.name)
    if rule.kind == "alias" and rule.deps:
        return subject.packages.rule(rule.deps[0])
    return rule


def _definition_files(subject: Subject, library: Rule) -> list[str]:
    """Return a library's sources, among those in the usual folders and the changed files."""
    folder = f"{library.label.package}/"
    key = (_definition_files, folder)  # most libraries are in one package
    if key not in subject.memo:
        paths = subject.index.files([places.USER_OPS, places.OPS], roles.SOURCE_ENDING)
        subject.memo[key] = [path.removeprefix(folder) for path in paths if path.startswith(folder)]
    return [folder + name for name in library.held_among(subject.memo[key], "srcs")]


def _may_come_with(subject: Subject, reference: _Reference) -> bool:
    """Return whether a function may be for an op of a library that the wrapped one depends on."""
    generator = subject.owners.of_module(reference.module)[0]
    for library in filter(None, _wrapped_libraries(subject, generator)):
        if any(naming.is_op_library(dep.name) for dep in library.deps):
            return reference.member in map(naming.snake_case, subject.index.op_names)
    return False


# Arguments


def _check_call(
    subject: Subject, path: str, call: ast.Call, *, op: OpDefinition, function: str
) -> Iterator[Finding]:
    signature = api.op_signature(op, subject.api_defs_of(op.name))
    if not signature:
        return
    mismatch = _mismatch(call, signature)
    if not mismatch:
        return

    required = _required_arguments(signature)
    optional = [f"{name}=..." for name in signature.arguments[len(required) :]]
    yield Finding(
        code="wrong-arguments",
        file=path,
        line=call.lineno,
        cause=f"{function} {mismatch}",
        fix=f"It takes ({', '.join([*required, *optional])}).",
        about=op.name,
    )


def _required_arguments(signature: Signature) -> tuple[str, ...]:
    count = len(signature.arguments) - len(signature.defaults)
    return signature.arguments[:count]


def _mismatch(call: ast.Call, signature: Signature) -> str | None:
    """Return how a call does not suit a signature, as a clause about the function."""
    keywords = [keyword.arg or "" for keyword in call.keywords]
    has_star = any(isinstance(argument, ast.Starred) for argument in call.args)
    if has_star or "" in keywords:  # `*` or `**` may give anything
        return None

    names = signature.arguments
    if len(call.args) > len(names):
        return "is given too many arguments"

    given = set(names[: len(call.args)])
    for keyword in keywords:
        if keyword in given:
            return f"is given {keyword} twice"
        if keyword not in names:
            return f"has no {keyword}{did_you_mean(keyword, names)}"

    given.update(keywords)
    missing = [name for name in _required_arguments(signature) if name not in given]
    if missing:
        return f"is called without {', '.join(missing)}"
    return None
