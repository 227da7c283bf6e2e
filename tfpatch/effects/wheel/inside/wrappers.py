"""Gives an op's generated Python functions the signature and the names that a build would.

`tf.load_op_library` generates a function for each op, but knows nothing of api_def files. A full
build applies them: they rename and reorder arguments, hide an op, and choose its public names.

`tfpatch package` ships this file as `_wrappers.py`, so it must import no other of these scripts.
"""

from __future__ import annotations

import inspect
import json
import keyword
import os
import re
from typing import Any

from google.protobuf import text_format
from tensorflow.core.framework import api_def_pb2, op_def_pb2
from tensorflow.python.framework import ops
from tensorflow.python.util import tf_decorator
from tensorflow.python.util.tf_export import tf_export

# TensorFlow's own extension of text protos: `<<END`, some lines, and `END`.
_HEREDOC = re.compile(r"<<(\w+)\n(.*?)^\1\b", re.DOTALL | re.MULTILINE)
_START_OF_WORD = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[^>])(?=[A-Z][a-z])")
# A name with one of these as its `deprecation_version` is left out of version 2 of the API.
_GONE_BY_VERSION_2 = (1, 2)


def snake_case(name: str) -> str:
    """Return the name of an op's Python function, such as `zero_out` for `ZeroOut`."""
    return identifier(_START_OF_WORD.sub("_", name)).lower()


def identifier(op: str) -> str:
    """Return an op's name in `tf.raw_ops`, such as `Acme_Cut` for `Acme>Cut`."""
    return op.replace(">", "_")


def registered_ops() -> dict[str, Any]:
    """Return each op's OpDef by its name, as the C++ registry has it."""
    try:
        from tensorflow.python.client import pywrap_tf_session as native
    except ImportError:  # before 2.2
        from tensorflow.python import pywrap_tensorflow as native
    serialized = native.TF_GetBuffer(native.TF_GetAllOpList())
    op_list = op_def_pb2.OpList.FromString(serialized)
    return {op.name: op for op in op_list.op}


def op_names(library: Any) -> list[str]:
    """List the ops of a loaded library, which has both `ZeroOut` and `zero_out` for each."""
    names = []
    for name in vars(library):
        if not name[0].isupper():
            continue
        op = _op_with_identifier(name)
        if hasattr(library, snake_case(op)):
            names.append(op)
    return names


def _op_with_identifier(name: str) -> str:
    """Undo `identifier`. Only the registry can tell whether an underscore stands for a `>`."""
    if "_" in name:
        for op in registered_ops():
            if identifier(op) == name:
                return op
    return name


def read_api_defs(paths: list[str], op: str) -> list[Any]:
    """Read an op's ApiDefs from those of the files that bear its name.

    The base definition comes first, and then the one for Python, which overrides it.
    """
    api_defs = api_def_pb2.ApiDefs()
    for path in sorted(paths, key=_is_for_python):
        if os.path.basename(path) != f"api_def_{op}.pbtxt":
            continue
        with open(path, encoding="utf-8") as stream:
            text = _HEREDOC.sub(_as_quoted_string, stream.read())
        text_format.Merge(text, api_defs)
    return [api_def for api_def in api_defs.op if api_def.graph_op_name == op]


def _is_for_python(path: str) -> bool:
    return "python_api" in path


def _as_quoted_string(heredoc: re.Match[str]) -> str:
    return json.dumps(heredoc[2], ensure_ascii=False)


def functions(library: Any, op: str, api_defs: list[Any]) -> dict[str, Any]:
    """Return an op's two functions by name, such as `zero_out` and `ZeroOut`.

    Both are exported as the api_defs say. An op whose visibility is SKIP has neither.
    """
    visibility = _last_setting(api_defs, "visibility") or api_def_pb2.ApiDef.VISIBLE
    if visibility == api_def_pb2.ApiDef.SKIP:
        return {}

    function_name = snake_case(op)
    function = with_api_signature(getattr(library, function_name), api_defs)
    to_raw_op = getattr(ops, "to_raw_op", _with_keywords_only)
    raw_op = tf_export(f"raw_ops.{identifier(op)}")(to_raw_op(function))
    if visibility == api_def_pb2.ApiDef.VISIBLE:
        _export(function, op, api_defs)
    return {function_name: function, identifier(op): raw_op}


def _last_setting(api_defs: list[Any], field: str) -> Any:
    """Return a field's value in the last of the api_defs that sets it, or None."""
    for api_def in reversed(api_defs):
        value = getattr(api_def, field)
        if value:
            return value
    return None


def _export(function: Any, op: str, api_defs: list[Any]) -> None:
    """Record a visible op's public names: its endpoints, or else its own name."""
    endpoints = _last_setting(api_defs, "endpoint") or [api_def_pb2.ApiDef.Endpoint(name=op)]
    is_op_gone = any(api_def.deprecation_version in _GONE_BY_VERSION_2 for api_def in api_defs)

    v1_names = []
    v2_names = []
    for endpoint in endpoints:
        name = snake_case(endpoint.name)
        v1_names.append(name)
        if not is_op_gone and endpoint.deprecation_version not in _GONE_BY_VERSION_2:
            v2_names.append(name)
    tf_export(*v2_names, v1=v1_names)(function)


def _with_keywords_only(function: Any) -> Any:
    """Stand in for `ops.to_raw_op`, which releases before 2.1 lack."""
    return lambda **arguments: function(**arguments)


def with_api_signature(generated: Any, api_defs: list[Any]) -> Any:
    """Wrap a generated function in one that has `rename_to` and `arg_order` applied.

    The wrapper is new, so it has none of the public names that the generator gave the original.
    """
    _, undecorated = tf_decorator.unwrap(generated)
    function_name = undecorated.__name__
    original_names = list(inspect.signature(undecorated).parameters)
    new_names = _renamed_arguments(api_defs)
    ordered_inputs = [_python_name(name) for name in _last_setting(api_defs, "arg_order") or ()]

    unknown = sorted({*new_names, *ordered_inputs} - set(original_names))
    if unknown:
        raise SystemExit(
            f"the api_def of {function_name} names arguments that the op lacks: {unknown}"
        )

    # The inputs come first. The attributes that follow them keep their order.
    reordered_names = ordered_inputs + original_names[len(ordered_inputs) :]
    parameters = ", ".join(new_names.get(name, name) for name in reordered_names)
    arguments = ", ".join(new_names.get(name, name) for name in original_names)

    # It is compiled from source, since TensorFlow's decorators read the true signature.
    namespace = {"_generated": generated}
    exec(f"def {function_name}({parameters}): return _generated({arguments})", namespace)
    function = namespace[function_name]
    function.__defaults__ = undecorated.__defaults__
    function.__doc__ = undecorated.__doc__
    return function


def _renamed_arguments(api_defs: list[Any]) -> dict[str, str]:
    """Map each input and attribute that has a `rename_to` to its new name."""
    new_names = {}
    for api_def in api_defs:
        for argument in (*api_def.in_arg, *api_def.attr):
            if argument.rename_to:
                new_names[_python_name(argument.name)] = _python_name(argument.rename_to)
    return new_names


def _python_name(name: str) -> str:
    """Spell an argument as the generator does, which avoids keywords such as `lambda`."""
    if keyword.iskeyword(name):
        return name + "_"
    return name
