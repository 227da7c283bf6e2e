"""Brings the generated Python of an existing op in line with its changed definition.

Other modules hold references to the wheel's functions, and decorators hold more. So each function
stays the same object, and only its code is exchanged.
"""

from __future__ import annotations

import inspect
import sys
import types
from typing import Any, Callable

from tensorflow.core.framework import op_def_pb2
from tensorflow.python.framework import op_def_registry
from tensorflow.python.util import tf_decorator

import wrappers


def update(
    stock: Any, changed: Any, *, api_def_files: list[str], on_use: Callable[[], None]
) -> None:
    """Update the functions of the op that has these two OpDefs. Each call then calls `on_use`."""
    # Before 2.1 each generated module holds its own copy of the OpDefs, and there is no cache.
    cache = getattr(op_def_registry, "_cache", None)
    if cache is not None:
        cache.pop(changed.name, None)

    module = _generated_module_of(changed.name)
    if not module:
        return
    function_name = wrappers.snake_case(changed.name)
    stock_functions = []
    for name in (function_name, f"_{function_name}", changed.name):
        if hasattr(module, name):
            stock_functions.append(tf_decorator.unwrap(getattr(module, name))[1])

    if cache is not None and _as_python_sees(stock) == _as_python_sees(changed):
        # The wheel's code has hooks for dispatch, which a generated one would lack.
        implementation = _copy_of(stock_functions[0])
    else:
        api_defs = wrappers.read_api_defs(api_def_files, changed.name)
        implementation = wrappers.with_api_signature(_generate(changed), api_defs)

    for function in stock_functions:
        _forward(function, implementation, on_use)


def _generated_module_of(op: str) -> types.ModuleType | None:
    for name, module in list(sys.modules.items()):
        is_generated = name.rpartition(".")[2].startswith("gen_")
        if is_generated and name.startswith("tensorflow") and op in vars(module):
            return module
    return None


def _as_python_sees(op_def: Any) -> Any:
    """Leave out the limits on attributes, which the generated code looks up as it runs."""
    reduced = op_def_pb2.OpDef()
    reduced.CopyFrom(op_def)
    for attribute in reduced.attr:
        for field in ("allowed_values", "has_minimum", "minimum"):
            attribute.ClearField(field)
    return reduced


def _copy_of(function: Any) -> Any:
    return types.FunctionType(
        function.__code__, function.__globals__, function.__name__, function.__defaults__
    )


def _generate(op_def: Any) -> Any:
    """Have the wheel's own generator write an op's function, as `tf.load_op_library` does."""
    loading = sys.modules["tensorflow.python.framework.load_library"]
    generator = getattr(loading, "_pywrap_python_op_gen", loading.py_tf)
    serialized = op_def_pb2.OpList(op=[op_def]).SerializeToString()
    module = types.ModuleType(f"regenerated_{op_def.name}")
    # Without this mark, autograph would convert the function.
    vars(module)["_IS_TENSORFLOW_PLUGIN"] = True
    sys.modules[module.__name__] = module
    exec(generator.GetPythonWrappers(serialized), vars(module))
    return getattr(module, wrappers.snake_case(op_def.name))


def _forward(function: Any, implementation: Any, on_use: Callable[[], None]) -> None:
    """Give a function the signature of `implementation`, and a body that calls it."""

    def call(*arguments: Any) -> Any:
        on_use()
        return implementation(*arguments)

    parameters = ", ".join(inspect.signature(implementation).parameters)
    name = function.__code__.co_name
    function.__globals__[f"_tfpatch_{name}"] = call
    namespace: dict[str, Any] = {}
    exec(f"def {name}({parameters}): return _tfpatch_{name}({parameters})", namespace)
    function.__code__ = namespace[name].__code__
    function.__defaults__ = implementation.__defaults__
