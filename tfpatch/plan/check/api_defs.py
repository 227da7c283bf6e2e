"""An op's api_def files, as TensorFlow's api_test wants them."""

import posixpath
import re
from collections.abc import Iterator

from tfpatch.ground.system.errors import Misfit, did_you_mean
from tfpatch.ground.text import plain_text, textproto
from tfpatch.ground.text.textproto import Message
from tfpatch.model.layout import api, cpp, places
from tfpatch.model.ops.anatomy import Anatomy
from tfpatch.plan.check.findings import ERROR, WARNING, Finding, line_of
from tfpatch.plan.check.native import is_among_all_ops
from tfpatch.plan.check.subject import Subject, Unreadable

_EXCLUDED = f"{places.API_DEFS}/excluded_ops.cc"
_FOLDERS = ("base_api", "python_api", "java_api")


def op_of(path: str) -> str | None:
    match = re.fullmatch(r"api_def_(\w+)\.pbtxt", posixpath.basename(path))
    return match[1] if match else None


def read(subject: Subject, path: str) -> list[Message]:
    try:
        return textproto.parse(plain_text.decode(subject.read(path))).messages("op")
    except Misfit as error:
        raise Unreadable(path, error) from error


def placement(subject: Subject, path: str) -> Iterator[Finding]:
    op = op_of(path) or ""
    if path not in (api.api_def_path(op, folder) for folder in _FOLDERS):
        cause = "TensorFlow does not look for an api_def here"
        yield Finding("api-def-misplaced", path, 1, cause, f"Move it to {api.api_def_path(op)}.")
    elif not subject.index.definitions(op) and not subject.index.far_definitions(op):
        others = [name for name in subject.index.op_names if name != op]
        cause = f"the file is named after {op}, which nothing registers{did_you_mean(op, others)}"
        yield Finding("api-def-wrong-op", path, 1, cause, "Rename or remove it.")


def of_op(subject: Subject, op: Anatomy) -> Iterator[Finding]:
    base, line = api.api_def_path(op.name), op.definition.line
    is_exempt = op.name.startswith("_") or f'"{op.name}"'.encode() in subject.read(_EXCLUDED)
    is_new_in_core = subject.is_new(op.path) and op.path.startswith((places.OPS, places.USER_OPS))
    if is_exempt or not (
        is_new_in_core or subject.tree.read(base) or is_among_all_ops(subject, op)
    ):
        return  # api_test does not link it
    if not subject.tree.read(base):
        beside = (
            f"{places.API_DEFS}/{folder}api_def_{op.name}.pbtxt" for folder in ("", "python_api/")
        )
        others = [
            path
            for path in (*subject.changed, *beside)
            if op_of(path) == op.name and subject.tree.read(path)
        ]
        cause = f"{op.name} has no base api_def" + (f", only {others[0]}" if others else "")
        yield Finding("api-def-missing", op.path, line, cause, f"Write {base}.")
    if "Doc" in op.definition.methods:
        cause = f"{op.name} has .Doc() text, which api_test refuses"
        yield Finding("doc-in-op", op.path, line, cause, f"Move the text to {base}.")
    for path in filter(
        subject.tree.read, (api.api_def_path(op.name, folder) for folder in _FOLDERS[:2])
    ):
        messages, data = read(subject, path), subject.read(path)
        for name in [message.value("graph_op_name") for message in messages] or [""]:
            if name != op.name:
                cause, fix = (
                    f"it describes {name or 'no op'}, not {op.name}",
                    f'Write graph_op_name: "{op.name}".',
                )
                # The generator reads every file in python_api, so one for another op does no more than mislead.
                is_harmless = name and path != base and subject.index.definitions(name)
                severity = WARNING if is_harmless else ERROR
                yield Finding(
                    "api-def-wrong-op", path, line_of(data, "graph_op_name"), cause, fix, severity
                )
        for message in messages if op.definition.is_literal else ():
            yield from _arguments(op, message, path, data)


def _arguments(op: Anatomy, message: Message, path: str, data: bytes) -> Iterator[Finding]:
    found = op.definition
    for key, specs in (("in_arg", found.inputs), ("out_arg", found.outputs), ("attr", found.attrs)):
        known = [cpp.spec_name(spec) for spec in specs]
        named = [part.value("name") for part in message.messages(key)]
        for name in [*named, *(message.values("arg_order") if key == "in_arg" else ())]:
            if name not in known:
                cause = f"{op.name} has no {key} {name!r}{did_you_mean(name, known)}"
                fix = f"Use the names in REGISTER_OP: {', '.join(known) or 'it has none'}."
                yield Finding("api-def-argument", path, line_of(data, f'"{name}"'), cause, fix)
