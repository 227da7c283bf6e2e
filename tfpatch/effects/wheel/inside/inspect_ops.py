"""Loads new ops, and compares their api_def files with the ops as TensorFlow registered them.

In a full build, TensorFlow's `api_test` finds these mistakes. Here they show in seconds.
"""

from __future__ import annotations

import os
import re
from typing import Any, Callable, Iterator

import tensorflow as tf
from google.protobuf import text_format

import graft
import wrappers

_API_DEF_FILE = re.compile(r"api_def_([\w>]+)\.pbtxt")


def inspect(description: dict[str, Any], add_ops: Callable[[], list[Any]]) -> dict[str, Any]:
    """Say what is wrong with the ops, or else which public names they get.

    `description` is as graft.py has it, with one more key: `absent_ops` names the ops that were
    left out of the library on purpose. `add_ops` grafts, and returns the new functions and classes.

    The answer is a JSON object:
        load_error  why the library did not load, or null
        problems    the mistakes in api_def files
        names       the new public names, without `tf.`; none if anything is wrong
    """
    if description["library"]:
        try:
            tf.load_op_library(description["library"])
        except (tf.errors.OpError, RuntimeError) as error:
            message = getattr(error, "message", str(error))
            return {"load_error": message, "problems": [], "names": []}

    op_defs = wrappers.registered_ops()
    problems = []
    for path in description["api_defs"]:
        match = _API_DEF_FILE.fullmatch(os.path.basename(path))
        if not match or match[1] in description["absent_ops"]:
            continue
        for mistake in _mistakes_in_file(path, op=match[1], op_defs=op_defs):
            problems.append(f"{path}: {mistake}")

    names: set[str] = set()
    if not problems:  # grafting would stumble over the same mistakes, with a worse message
        for member in add_ops():
            names.update(graft.public_names(member))
    return {"load_error": None, "problems": problems, "names": sorted(names)}


def visible_gpus() -> list[str]:
    """Name the GPUs that TensorFlow can use. Only a fork may ask, since CUDA survives no fork."""
    config = tf.config.experimental
    names = []
    for gpu in config.list_physical_devices("GPU"):
        has_details = hasattr(config, "get_device_details")  # since 2.3
        details = config.get_device_details(gpu) if has_details else {}
        names.append(details.get("device_name", gpu.name))
    return names


def _mistakes_in_file(path: str, *, op: str, op_defs: dict[str, Any]) -> Iterator[str]:
    """Yield what is wrong with the api_def file that is named after `op`."""
    try:
        api_defs = wrappers.read_api_defs([path], op)
    except text_format.ParseError as error:
        yield str(error)
        return

    if op not in op_defs:
        yield f"no op {op} was loaded"
        return
    if not api_defs:
        yield f"its graph_op_name is not {op}"
    for api_def in api_defs:
        yield from _mistakes_in_arguments(api_def, op_defs[op])


def _mistakes_in_arguments(api_def: Any, op_def: Any) -> Iterator[str]:
    """Yield each input, output or attribute that an api_def names and its op does not have."""
    declared_by_field = {
        "in_arg": op_def.input_arg,
        "out_arg": op_def.output_arg,
        "attr": op_def.attr,
    }
    for field, declared in declared_by_field.items():
        declared_names = [argument.name for argument in declared]
        for argument in getattr(api_def, field):
            if argument.name not in declared_names:
                choices = ", ".join(declared_names) or "none"
                yield f"{op_def.name} has no {field} {argument.name!r}; it has {choices}"

    input_names = [argument.name for argument in op_def.input_arg]
    if api_def.arg_order and sorted(api_def.arg_order) != sorted(input_names):
        yield f"arg_order must list each input of {op_def.name} once"
