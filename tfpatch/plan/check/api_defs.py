"""An op's api_def files, as TensorFlow's api_test wants them."""

from collections.abc import Iterator

from tfpatch.ground.system.errors import did_you_mean
from tfpatch.ground.text.textproto import Message
from tfpatch.model.layout import api, cpp, places
from tfpatch.model.ops import roles
from tfpatch.model.ops.anatomy import Anatomy
from tfpatch.plan.findings import Finding, Severity, line_of
from tfpatch.plan.subject import Subject


def placement(subject: Subject, path: str) -> Iterator[Finding]:
    """Check that a file named as an api_def lies where TensorFlow looks, and that its op exists."""
    op = roles.op_of_api_def(path) or ""
    right_paths = [api.api_def_path(op, folder) for folder in api.API_DEF_FOLDERS]
    if path not in right_paths:
        yield Finding(
            code="api-def-misplaced",
            file=path,
            line=1,
            cause="TensorFlow does not look for an api_def here",
            fix=f"Move it to {api.api_def_path(op)}.",
        )
    elif not subject.index.definitions(op) and not subject.index.far_definitions(op):
        others = [name for name in subject.index.op_names if name != op]
        suggestion = did_you_mean(op, others)
        yield Finding(
            code="api-def-wrong-op",
            file=path,
            line=1,
            cause=f"the file is named after {op}, which nothing registers{suggestion}",
            fix="Rename or remove it.",
        )


def of_op(subject: Subject, op: Anatomy) -> Iterator[Finding]:
    """Check that an op has a base api_def, and that its api_defs agree with its definition."""
    if not _is_seen_by_api_test(subject, op):
        return
    base_path = api.api_def_path(op.name)
    if not subject.tree.read(base_path):
        yield _missing(subject, op)
    if "Doc" in op.definition.methods:
        yield Finding(
            code="doc-in-op",
            file=op.path,
            line=op.definition.line,
            cause=f"{op.name} has .Doc() text, which api_test refuses",
            fix=f"Move the text to {base_path}.",
        )

    for path in (base_path, api.api_def_path(op.name, api.PYTHON_API)):
        if not subject.tree.read(path):
            continue
        messages = subject.api_def_messages(path)
        yield from _other_ops(subject, op.name, path, messages)
        if op.definition.is_literal:
            for message in messages:
                yield from _unknown_arguments(subject, op, path, message)


def _is_seen_by_api_test(subject: Subject, op: Anatomy) -> bool:
    """Whether api_test links an op, or will once the op is wired, and does not exempt it."""
    if api.is_internal(op.name) or f'"{op.name}"'.encode() in subject.read(places.EXCLUDED_OPS):
        return False
    if subject.is_new(op.path) and op.path.startswith((places.OPS, places.USER_OPS)):
        return True
    has_api_def = subject.tree.read(api.api_def_path(op.name)) is not None
    return has_api_def or subject.is_among_all_ops(op.path)


def _missing(subject: Subject, op: Anatomy) -> Finding:
    """Make the finding for an op with no base api_def, naming a file that may be meant as one."""
    cause = f"{op.name} has no base api_def"
    likely_slips = [
        f"{places.API_DEFS}/{api.api_def_name(op.name)}",
        api.api_def_path(op.name, api.PYTHON_API),
    ]
    for path in (*subject.changed, *likely_slips):
        if roles.op_of_api_def(path) == op.name and subject.tree.read(path):
            cause += f", only {path}"
            break
    return Finding(
        code="api-def-missing",
        file=op.path,
        line=op.definition.line,
        cause=cause,
        fix=f"Write {api.api_def_path(op.name)}.",
    )


def _other_ops(subject: Subject, op: str, path: str, messages: list[Message]) -> Iterator[Finding]:
    """Report an api_def that is named after one op, and describes another or none."""
    described = [message.value("graph_op_name") for message in messages]
    for name in described or [""]:
        if name == op:
            continue
        # The generator reads every file in python_api, so there, one for another op only misleads.
        is_base = path == api.api_def_path(op)
        is_harmless = name and not is_base and subject.index.definitions(name)
        yield Finding(
            code="api-def-wrong-op",
            file=path,
            line=line_of(subject.read(path), "graph_op_name"),
            cause=f"it describes {name or 'no op'}, not {op}",
            fix=f'Write graph_op_name: "{op}".',
            severity=Severity.WARNING if is_harmless else Severity.ERROR,
        )


def _unknown_arguments(
    subject: Subject, op: Anatomy, path: str, message: Message
) -> Iterator[Finding]:
    """Report each input, output or attribute that an api_def names and its op lacks."""
    specs_by_field = {
        "in_arg": op.definition.inputs,
        "out_arg": op.definition.outputs,
        "attr": op.definition.attrs,
    }
    for field, specs in specs_by_field.items():
        known = [cpp.spec_name(spec) for spec in specs]
        named = [part.value("name") for part in message.messages(field)]
        if field == "in_arg":
            named += message.values("arg_order")
        for name in named:
            if name not in known:
                yield Finding(
                    code="api-def-argument",
                    file=path,
                    line=line_of(subject.read(path), f'"{name}"'),
                    cause=f"{op.name} has no {field} {name!r}{did_you_mean(name, known)}",
                    fix=f"Use the names in REGISTER_OP: {', '.join(known) or 'it has none'}.",
                )
