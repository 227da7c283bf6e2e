"""What an op or a Python function looks like in TensorFlow's public API.

For an op, this follows TensorFlow's generator of Python wrappers, from the op's definition and its
api_defs. For a function, it reads the `@tf_export` decorators.
"""

import ast
import keyword
import re
from collections.abc import Iterator, Sequence
from dataclasses import field

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.system.frozen import frozen
from tfpatch.ground.text import plain_text, syntax, textproto
from tfpatch.ground.text.textproto import Message
from tfpatch.model.layout import attr_defaults, cpp, naming, places, python_code
from tfpatch.model.layout.cpp import OpDefinition
from tfpatch.model.tree.view import Tree, contents

API_VERSIONS = (1, 2)

# The folders of api_defs. Each language's overrides the base.
BASE_API = "base_api"
PYTHON_API = "python_api"
API_DEF_FOLDERS = (BASE_API, PYTHON_API, "java_api")

# The generator puts an underscore after these. Its list dates from Python 2.
_RESERVED_WORDS = {*keyword.kwlist, "print", "exec"} - {"async", "await", "nonlocal"}
# This accepts any text, unlike `specs.attribute`. An `=` in braces or in `>=` starts no default.
_KIND_AND_DEFAULT = re.compile(r"[^:]*:?((?:\{[^}]*\}|>=|[^=])*)=?(.*)", re.DOTALL)


@frozen
class Signature:
    """The arguments of a Python function."""

    arguments: tuple[str, ...]
    defaults: tuple[str, ...]  # of the last arguments, as `str` shows them
    varargs: str | None = None
    keywords: str | None = None


@frozen
class Export:
    """A public name in one version of the API."""

    api_version: int
    name: str  # below `tf.`, such as `nn.relu`
    signature: Signature | None = None  # None where source cannot tell, as for a class
    line: int = field(default=1, compare=False)

    @property
    def key(self) -> tuple[int, str]:
        """What two exports share if they clash."""
        return self.api_version, self.name

    @property
    def namespace(self) -> list[str]:
        """The parts of the name but the last."""
        return self.name.split(".")[:-1]

    @property
    def last(self) -> str:
        """The last part of the name."""
        return self.name.rpartition(".")[2]


# api_defs.


def api_def_folder(folder: str) -> str:
    """Return the path of one of API_DEF_FOLDERS."""
    return f"{places.API_DEFS}/{folder}"


def api_def_name(op: str) -> str:
    """Return the name of the file with an op's api_def."""
    return f"api_def_{op}.pbtxt"


def is_internal(op: str) -> bool:
    """Whether only TensorFlow itself adds an op to graphs. Such an op needs no api_def."""
    return op.startswith("_")


def api_def_path(op: str, folder: str = BASE_API) -> str:
    """Return the path at which TensorFlow looks for an op's api_def."""
    return f"{api_def_folder(folder)}/{api_def_name(op)}"


def api_defs(tree: Tree, op: str) -> list[Message]:
    """Return an op's base api_def, and then the Python one that overrides it, where they exist."""
    messages = []
    for folder in (BASE_API, PYTHON_API):
        path = api_def_path(op, folder)
        try:
            file = textproto.parse(plain_text.decode(contents(tree, path)))
        except Misfit as error:
            raise error.in_file(path) from error
        for message in file.messages("op"):
            if message.value("graph_op_name") == op:
                messages.append(message)
    return messages


def _last_values(definitions: Sequence[Message], name: str) -> list[str]:
    """Return a field's values in the last api_def that gives it."""
    for definition in reversed(definitions):
        if definition.values(name):
            return definition.values(name)
    return []


# Ops.


def op_exports(op: OpDefinition, definitions: list[Message]) -> list[Export]:
    """Return the names that an op's generated wrapper exports. `definitions` are its api_defs."""
    visibility = ["VISIBLE", *_last_values(definitions, "visibility")][-1]
    if visibility == "SKIP" or is_internal(op.name):
        return []

    names = [(version, f"raw_ops.{naming.identifier(op.name)}") for version in API_VERSIONS]
    if visibility != "HIDDEN":
        names += _endpoint_names(op, definitions)
    signature = op_signature(op, definitions)
    exports = []
    for version, name in names:
        exports.append(Export(api_version=version, name=name, signature=signature, line=op.line))
    return exports


def _endpoint_names(op: OpDefinition, definitions: list[Message]) -> Iterator[tuple[int, str]]:
    """Yield the API version and name of each endpoint. By default an op has one, its own name."""
    endpoints = [Message([("name", op.name)])]
    for definition in definitions:
        endpoints = definition.messages("endpoint") or endpoints

    op_is_only_in_v1 = any(map(_is_dropped_from_v2, definitions))
    for endpoint in endpoints:
        name = naming.snake_case(endpoint.value("name"))
        yield 1, name
        if not op_is_only_in_v1 and not _is_dropped_from_v2(endpoint):
            yield 2, name


def _is_dropped_from_v2(message: Message) -> bool:
    return message.value("deprecation_version") in ("1", "2")


def op_signature(op: OpDefinition, definitions: list[Message]) -> Signature | None:
    """Return the signature of an op's generated function, or None where source cannot tell."""
    if not op.is_literal:
        return None

    required = _last_values(definitions, "arg_order") or list(map(cpp.spec_name, op.inputs))
    optional = {}
    inferred = _words_in_types_of_inputs(op)
    for spec in op.attrs:
        name = cpp.spec_name(spec)
        if name in inferred:
            continue
        kind, default = _KIND_AND_DEFAULT.findall(spec)[0]
        default = _overriding_default(definitions, name, kind.strip()) or default
        if not default:
            required.append(name)
            continue
        value = attr_defaults.as_python(kind.strip(), default.strip())
        if value is None:
            return None
        optional[name] = value

    # Every generated function ends with `name=None`.
    arguments = _python_names([*required, *optional, "name"], definitions)
    return Signature(arguments=arguments, defaults=(*optional.values(), "None"))


def _words_in_types_of_inputs(op: OpDefinition) -> set[str]:
    """Return what may be attributes that the function infers from its inputs, as `N` and `T`."""
    words = set()
    for spec in op.inputs:
        _, _, input_type = spec.partition(":")
        words.update(re.findall(r"\w+", input_type))
    return words


def _overriding_default(definitions: Sequence[Message], name: str, kind: str) -> str | None:
    """Return the default that an api_def gives to an attribute, written as a spec would have it."""
    values = []
    for definition in definitions:
        for attr in definition.messages("attr"):
            if attr.value("name") == name:
                values += attr.messages("default_value")
    if not values:
        return None
    if values[-1].values("s"):
        return repr(values[-1].value("s"))
    # An AttrValue's field is named by the first letter of its kind. "?" reads as no known value.
    return values[-1].value(kind[:1]) or "?"


def _python_names(names: Sequence[str], definitions: Sequence[Message]) -> tuple[str, ...]:
    """Return the names that the generated function gives to these inputs and attributes."""
    renames = {}
    for definition in definitions:
        for argument in definition.messages("in_arg") + definition.messages("attr"):
            if argument.value("rename_to"):
                renames[argument.value("name")] = argument.value("rename_to")

    python_names = []
    for name in names:
        python_name = renames.get(name, name)
        if python_name in _RESERVED_WORDS:
            python_name += "_"
        python_names.append(python_name)
    return tuple(python_names)


# Python functions and classes.


def python_exports(data: bytes, using: str = "") -> list[Export]:
    """Return the names that `@tf_export` gives in a module, or raise Misfit if it does not parse.

    With `using`, only functions and classes count that have that name, or use it as an attribute.
    """
    source = python_code.module(data).source
    exports = []
    for statement in source.statements:
        if not isinstance(statement, ast.FunctionDef | ast.ClassDef):
            continue
        if using and not _uses(source, statement, using):
            continue
        exports += exports_of(statement)
    return exports


def exports_of(statement: ast.stmt) -> list[Export]:
    """Return the names that `@tf_export` gives to one function or class."""
    if not isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return []
    exports = []
    for decorator in statement.decorator_list:
        for version, name in _exported_names(decorator):
            signature = _function_signature(statement)
            export = Export(
                api_version=version, name=name, signature=signature, line=decorator.lineno
            )
            exports.append(export)
    return exports


def _uses(source: syntax.Source, statement: ast.stmt, word: str) -> bool:
    """Whether a statement defines something of this name, or uses it as an attribute."""
    if word.encode() not in source.text_of(statement):  # which spares walking most of them
        return False
    for node in ast.walk(statement):
        names = (getattr(node, "attr", None), getattr(node, "name", None))
        if word in names:
            return True
    return False


def _exported_names(decorator: ast.expr) -> list[tuple[int, str]]:
    """Return the API version and name of each export of a decorator, if it is `tf_export`."""
    if not isinstance(decorator, ast.Call) or python_code.last_name(decorator.func) != "tf_export":
        return []
    v2_names = []
    for argument in decorator.args:
        v2_names += syntax.strings_in(argument)
    v1_names = v2_names
    for given in decorator.keywords:
        if given.arg == "v1":
            v1_names = syntax.strings_in(given.value)
    return [(1, name) for name in v1_names] + [(2, name) for name in v2_names]


def _function_signature(function: ast.FunctionDef | ast.ClassDef) -> Signature | None:
    """Return a function's signature, or None for a class or where a default is computed."""
    if isinstance(function, ast.ClassDef):
        return None
    arguments = function.args
    defaults = []
    for node in (*arguments.defaults, *arguments.kw_defaults):
        if node is None:  # a keyword-only argument with no default
            continue
        default = _shown_default(node)
        if default is None:
            return None
        defaults.append(default)

    named = (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)
    return Signature(
        arguments=tuple(argument.arg for argument in named),
        defaults=tuple(defaults),
        varargs=arguments.vararg.arg if arguments.vararg else None,
        keywords=arguments.kwarg.arg if arguments.kwarg else None,
    )


def _shown_default(node: ast.expr) -> str | None:
    """Return how `str` shows a default that is a literal or a dtype, or None for any other."""
    match node:
        case ast.Attribute(ast.Name("dtypes" | "_dtypes"), dtype):
            return attr_defaults.dtype_as_python(dtype)
    try:
        return str(ast.literal_eval(node))
    except (ValueError, TypeError):
        return None


# Changes.


def added_exports(base: Tree, tree: Tree, paths: list[str], op_name: str = "") -> list[Export]:
    """Return the public names that these files give in `tree` and did not give in `base`.

    Those of the named op count as added even where the base has them.
    """
    exports = []
    for path in paths:
        old = contents(base, path)
        new = contents(tree, path)
        if path.endswith(".py") and b"tf_export" in new:
            exports += _added_python_exports(old, new, op_name)
        elif path.endswith((".cc", ".cpp", ".cxx")):
            old_ops = cpp.op_definitions(old)
            for name, op in cpp.op_definitions(new).items():
                if name == op_name or name not in old_ops:
                    exports += op_exports(op, api_defs(tree, name))
    return exports


def _added_python_exports(old: bytes, new: bytes, op_name: str) -> list[Export]:
    old_keys = {export.key for export in python_exports(old)}
    of_the_op = []
    if op_name:
        of_the_op = python_exports(new, using=naming.snake_case(op_name))

    added = []
    for export in python_exports(new):
        if export.key not in old_keys or export in of_the_op:
            added.append(export)
    return added
