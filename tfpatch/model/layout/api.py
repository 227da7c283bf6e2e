"""What an op or a Python function looks like in TensorFlow's public API."""

import ast
import keyword
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import plain_text, syntax, textproto
from tfpatch.ground.text.textproto import Message
from tfpatch.model.layout import naming, places
from tfpatch.model.layout.cpp import OpDefinition, op_definitions, spec_name
from tfpatch.model.tree.view import Tree, contents

# The generator's list dates from Python 2.
_RESERVED = {*keyword.kwlist, "print", "exec"} - {"async", "await", "nonlocal"}
_ATTR = re.compile(r"[^:]*:?((?:\{[^}]*\}|>=|[^=])*)=?(.*)", re.DOTALL)  # the type, and any default
BASE_API = "base_api"
PYTHON_API = "python_api"
API_DEF_FOLDERS = (BASE_API, PYTHON_API, "java_api")
_DTYPE_NAMES = {"float": "float32", "double": "float64", "half": "float16"}


@dataclass(frozen=True)
class Signature:
    arguments: tuple[str, ...]
    defaults: tuple[str, ...]  # of the last arguments, as `str` shows them
    varargs: str | None = None
    keywords: str | None = None


@dataclass(frozen=True)
class Export:
    api_version: int
    name: str  # below `tf.`
    signature: Signature | None  # None where source cannot tell, as for a class
    line: int = field(default=1, compare=False)

    @property
    def key(self) -> tuple[int, str]:
        return self.api_version, self.name

    @property
    def last(self) -> str:
        return self.name.rpartition(".")[2]


snake_case = naming.snake_case  # TRANSITION: use naming.snake_case


def api_def_folder(folder: str) -> str:
    return f"{places.API_DEFS}/{folder}"


def api_def_path(op: str, folder: str = "base_api") -> str:
    return f"{places.API_DEFS}/{folder}/api_def_{op}.pbtxt"


def api_defs(tree: Tree, op: str) -> list[Message]:
    """The base definition, then the Python one that overrides it."""
    found = []
    for path in (api_def_path(op), api_def_path(op, "python_api")):
        try:
            found += textproto.parse(plain_text.decode(contents(tree, path))).messages("op")
        except Misfit as error:
            raise Misfit(f"{path}: {error.message}") from error
    return [message for message in found if message.value("graph_op_name") == op]


def op_exports(op: OpDefinition, definitions: list[Message]) -> list[Export]:
    """The names that the generated wrapper exports."""
    visibility = ["VISIBLE", *(value for d in definitions for value in d.values("visibility"))][-1]
    if visibility == "SKIP" or op.name.startswith("_"):
        return []
    signature = op_signature(op, definitions)
    exports = [Export(version, f"raw_ops.{op.name}", signature, op.line) for version in (1, 2)]
    if visibility == "HIDDEN":
        return exports
    endpoints = next(
        (d.messages("endpoint") for d in reversed(definitions) if d.messages("endpoint")), None
    )
    op_is_dropped = any(d.value("deprecation_version") in ("1", "2") for d in definitions)
    for endpoint in endpoints or [Message([("name", op.name)])]:
        is_dropped = op_is_dropped or endpoint.value("deprecation_version") in ("1", "2")
        name = snake_case(endpoint.value("name"))
        exports += [
            Export(version, name, signature, op.line) for version in (1, 2)[: 2 - is_dropped]
        ]
    return exports


def op_signature(op: OpDefinition, definitions: list[Message]) -> Signature | None:
    if not op.is_literal:
        return None
    renames = {
        argument.value("name"): argument.value("rename_to")
        for definition in definitions
        for argument in definition.messages("in_arg") + definition.messages("attr")
        if argument.value("rename_to")
    }
    order = next(
        (d.values("arg_order") for d in reversed(definitions) if d.values("arg_order")), None
    )
    required = order or [spec_name(spec) for spec in op.inputs]
    inferred = {word for spec in op.inputs for word in re.findall(r"\w+", spec.partition(":")[2])}
    attrs = (attr for definition in definitions for attr in definition.messages("attr"))
    overrides = {
        attr.value("name"): value for attr in attrs for value in attr.messages("default_value")
    }
    optional = {}
    for spec in op.attrs:
        kind, default = _ATTR.findall(spec)[0]
        if override := overrides.get(spec_name(spec)):
            default = (
                repr(override.value("s"))
                if override.values("s")
                else override.value(kind.strip()[:1]) or "?"
            )
        if spec_name(spec) in inferred:
            continue
        if not default:
            required.append(spec_name(spec))
        elif (value := attr_default(kind.strip(), default.strip())) is not None:
            optional[spec_name(spec)] = value
        else:
            return None
    names = (renames.get(name, name) for name in (*required, *optional, "name"))
    return Signature(
        tuple(name + "_" * (name in _RESERVED) for name in names), (*optional.values(), "None")
    )


def attr_default(kind: str, written: str) -> str | None:
    try:
        return str(_attr_value(kind, written))
    except (ValueError, SyntaxError, Misfit):
        return None


class _DType(str):
    def __repr__(self) -> str:
        return f"tf.{self[9:-2]}"


def _attr_value(kind: str, written: str) -> object:
    """The Python value that the generator writes for an attribute's default."""
    if kind.startswith("list"):
        items = re.findall(r"""'[^']*'|"[^"]*"|\{.*?\}|[^\s,\[\]]+""", written)
        return [_attr_value(kind[kind.index("(") + 1 :].strip(), item) for item in items]
    if written.startswith("DT_"):
        name = written[3:].lower()
        return _DType(f"<dtype: '{_DTYPE_NAMES.get(name, name)}'>")
    if kind.startswith("bool"):
        return written.lower() in ("true", "t", "1")
    if kind.startswith("float"):
        number = f"{float(written.rstrip('fF') if written[-2:-1] != 'n' else written):.6g}"
        return int(number) if number.lstrip("-").isdigit() else float(number)
    if kind.startswith("shape"):
        shape = textproto.parse(written[1:-1])
        return (
            None
            if shape.value("unknown_rank")
            else [int(d.value("size")) for d in shape.messages("dim")]
        )
    return ast.literal_eval(written)


def python_exports(data: bytes, using: str = "") -> list[Export]:
    """The names that `@tf_export` gives to a module's functions and classes, or to those that use a word."""
    source = syntax.parse(data)
    return [
        Export(version, name, _function_signature(statement), decorator.lineno)
        for statement in source.statements
        if isinstance(statement, ast.FunctionDef | ast.ClassDef)
        if not using or _uses(source, statement, using)
        for decorator in statement.decorator_list
        for version, name in _exported_names(decorator)
    ]


def _uses(source: syntax.Source, statement: ast.stmt, word: str) -> bool:
    may_use = source.data.find(word.encode(), source.start(statement), source.end(statement)) >= 0
    return may_use and any(
        word in (getattr(n, "attr", ""), getattr(n, "name", "")) for n in ast.walk(statement)
    )


def _exported_names(decorator: ast.expr) -> Iterator[tuple[int, str]]:
    if (
        isinstance(decorator, ast.Call)
        and ast.unparse(decorator.func).split(".")[-1] == "tf_export"
    ):
        names = [name for argument in decorator.args for name in syntax.strings_in(argument)]
        v1 = next((syntax.strings_in(k.value) for k in decorator.keywords if k.arg == "v1"), names)
        yield from [(1, name) for name in v1] + [(2, name) for name in names]


def _function_signature(function: ast.FunctionDef | ast.ClassDef) -> Signature | None:
    if isinstance(function, ast.ClassDef):
        return None
    arguments = function.args
    defaults = []
    for node in filter(None, [*arguments.defaults, *arguments.kw_defaults]):
        if dtype := re.fullmatch(r"_?dtypes\.(\w+)", ast.unparse(node)):
            defaults.append(f"<dtype: '{_DTYPE_NAMES.get(dtype[1], dtype[1])}'>")
            continue
        try:
            defaults.append(str(ast.literal_eval(node)))
        except (ValueError, TypeError):
            return None
    return Signature(
        tuple(
            argument.arg
            for argument in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)
        ),
        tuple(defaults),
        arguments.vararg.arg if arguments.vararg else None,
        arguments.kwarg.arg if arguments.kwarg else None,
    )


def added_exports(base: Tree, tree: Tree, paths: list[str], op_name: str = "") -> list[Export]:
    """The public names that these files give in `tree` and did not give in `base`, and those of the named op."""
    exports = []
    for path in paths:
        old, new = contents(base, path), contents(tree, path)
        if path.endswith(".py") and b"tf_export" in new:
            known = {(export.api_version, export.name) for export in python_exports(old)}
            own = python_exports(new, using=snake_case(op_name)) if op_name else []
            exports += [
                e for e in python_exports(new) if e in own or (e.api_version, e.name) not in known
            ]
        elif path.endswith(".cc"):
            for name, op in op_definitions(new).items():
                if name == op_name or name not in op_definitions(old):
                    exports += op_exports(op, api_defs(tree, name))
    return exports
