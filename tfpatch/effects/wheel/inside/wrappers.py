"""Generated wrappers as a build would give them. The wheel's generator knows nothing of api_def files."""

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

_HEREDOC = re.compile(r"<<(\w+)\n(.*?)^\1\b", re.DOTALL | re.MULTILINE)


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", name).lower()


def registered_ops() -> dict[str, Any]:
    """Each op's OpDef, as the C++ registry has it."""
    try:
        from tensorflow.python.client import pywrap_tf_session as native
    except ImportError:  # before 2.2
        from tensorflow.python import pywrap_tensorflow as native
    return {
        op.name: op
        for op in op_def_pb2.OpList.FromString(native.TF_GetBuffer(native.TF_GetAllOpList())).op
    }


def op_names(library: Any) -> list[str]:
    return [
        name for name in vars(library) if name[0].isupper() and hasattr(library, snake_case(name))
    ]


def read_api_defs(paths: list[str], op: str) -> list[Any]:
    """The base definition, then the Python one."""
    found = api_def_pb2.ApiDefs()
    for path in sorted(paths, key=lambda path: "python_api" in path):
        if os.path.basename(path) == f"api_def_{op}.pbtxt":
            with open(path, encoding="utf-8") as stream:
                text_format.Merge(
                    _HEREDOC.sub(lambda m: json.dumps(m[2], ensure_ascii=False), stream.read()),
                    found,
                )
    return [definition for definition in found.op if definition.graph_op_name == op]


def functions(library: Any, op: str, definitions: list[Any]) -> dict[str, Any]:
    """The op's two functions by name, exported as its api_def says."""
    visibility = [api_def_pb2.ApiDef.VISIBLE, *filter(None, (d.visibility for d in definitions))][
        -1
    ]
    if visibility == api_def_pb2.ApiDef.SKIP:
        return {}
    function = _with_api_signature(getattr(library, snake_case(op)), definitions)
    raw = tf_export("raw_ops." + op)(getattr(ops, "to_raw_op", _with_keywords_only)(function))
    if visibility == api_def_pb2.ApiDef.VISIBLE:
        endpoints = next(
            (d.endpoint for d in reversed(definitions) if d.endpoint),
            [api_def_pb2.ApiDef.Endpoint(name=op)],
        )
        is_dropped = any(d.deprecation_version in (1, 2) for d in definitions)
        v2 = [
            snake_case(e.name)
            for e in endpoints
            if not is_dropped and e.deprecation_version not in (1, 2)
        ]
        tf_export(*v2, v1=[snake_case(endpoint.name) for endpoint in endpoints])(function)
    return {snake_case(op): function, op: raw}


def _with_keywords_only(function: Any) -> Any:
    """What `to_raw_op` does from 2.1 on."""
    return lambda **arguments: function(**arguments)


def _python_name(name: str) -> str:
    return name + "_" if keyword.iskeyword(name) else name


def _with_api_signature(generated: Any, definitions: list[Any]) -> Any:
    """A new function, with no exported names yet, that has `rename_to` and `arg_order` applied."""
    plain = tf_decorator.unwrap(generated)[1]
    names = list(inspect.signature(plain).parameters)
    arguments = (
        argument for d in definitions for argument in (*d.in_arg, *d.attr) if argument.rename_to
    )
    renames = {
        _python_name(argument.name): _python_name(argument.rename_to) for argument in arguments
    }
    order = [
        _python_name(name)
        for name in next((d.arg_order for d in reversed(definitions) if d.arg_order), [])
    ]
    unknown = {*renames, *order} - set(names)
    if unknown:
        raise SystemExit(
            f"the api_def of {plain.__name__} names arguments that the op lacks: {sorted(unknown)}"
        )
    parameters = ", ".join(renames.get(name, name) for name in order + names[len(order) :])
    scope = {"_generated": generated}
    call = ", ".join(renames.get(name, name) for name in names)
    exec(f"def {plain.__name__}({parameters}): return _generated({call})", scope)
    function = scope[plain.__name__]
    function.__defaults__, function.__doc__ = plain.__defaults__, plain.__doc__
    return function
