"""Loads an add-on, and compares its api_def files with the ops as TensorFlow has registered them."""

from __future__ import annotations

import os
import re
from typing import Any, Callable, Iterator

import tensorflow as tf
from google.protobuf import text_format

import graft
import wrappers


def inspect(description: dict[str, Any], add_ops: Callable[[], list[Any]]) -> dict[str, Any]:
    """Say what is wrong, or else which public names `add_ops` gives."""
    if description["library"]:
        try:
            tf.load_op_library(description["library"])
        except (tf.errors.OpError, RuntimeError) as error:
            message = getattr(error, "message", str(error))
            return {"load_error": message, "problems": [], "names": []}
    registered = wrappers.registered_ops()
    problems: list[str] = []
    for path in description["api_defs"]:
        problems += _problems(path, registered, description)
    names: set[str] = set()
    if not problems:
        for member in add_ops():
            names.update(graft.public_names(member))
    return {"load_error": None, "problems": problems, "names": sorted(names)}


def _problems(path: str, registered: dict[str, Any], description: dict[str, Any]) -> Iterator[str]:
    match = re.fullmatch(r"api_def_(\w+)\.pbtxt", os.path.basename(path))
    if not match or match[1] in description["absent_ops"]:
        return
    name = match[1]
    try:
        definitions = wrappers.read_api_defs([path], name)
    except text_format.ParseError as error:
        yield f"{path}: {error}"
        return
    if name not in registered:
        yield f"{path}: no op {name} was loaded"
    elif not definitions:
        yield f"{path}: its graph_op_name is not {name}"
    for definition in definitions if name in registered else ():
        op = registered[name]
        for field, known in (
            ("in_arg", op.input_arg),
            ("out_arg", op.output_arg),
            ("attr", op.attr),
        ):
            names = [part.name for part in known]
            for part in getattr(definition, field):
                if part.name not in names:
                    yield f"{path}: {name} has no {field} {part.name!r}; it has {', '.join(names) or 'none'}"
        if definition.arg_order and sorted(definition.arg_order) != sorted(
            part.name for part in op.input_arg
        ):
            yield f"{path}: arg_order must list each input of {name} once"
