"""The rule that TensorFlow's table of the tensors that each gradient does not use is right.

A wrong entry frees a tensor that the gradient needs. So wiring writes only what a manifest states.
"""

import ast
import posixpath
import re
from collections.abc import Iterator, Sequence
from enum import StrEnum
from functools import partial

from tfpatch.ground.system.errors import Misfit, did_you_mean
from tfpatch.ground.text import plain_text, syntax
from tfpatch.model.layout import cpp, places
from tfpatch.model.ops.anatomy import Anatomy
from tfpatch.model.sets.model import Unused
from tfpatch.plan.draft import Draft
from tfpatch.plan.findings import Finding, Severity
from tfpatch.plan.subject import Subject
from tfpatch.plan.wiring.parts import Parts
from tfpatch.plan.wiring.rule import Code, WiringRule

_MOST_INDICES = 4  # the size of the array in each entry
_ROW = re.compile(rb'^(?P<indent> *)(?P<entry>\{"(?P<op>[\w>]+)".*,)', re.MULTILINE)


class _Side(StrEnum):
    """An op's inputs or its outputs, spelt as a gradient reads them: `op.inputs`."""

    INPUTS = "inputs"
    OUTPUTS = "outputs"


# The C++ function that holds each side's table. That of the inputs comes first in the file.
_FUNCTIONS = {
    _Side.INPUTS: "OpGradientUnusedInputIndices",
    _Side.OUTPUTS: "OpGradientUnusedOutputIndices",
}


class UnusedTensorsAreListed(WiringRule):
    """The table lists the inputs and outputs that an op's gradient does not read, and no others."""

    code = Code(
        "gradient-exclusions",
        "`pywrap_gradient_exclusions.cc` disagrees with what the gradient reads",
    )
    is_fixable = False

    def satisfy(self, draft: Draft, parts: Parts) -> None:
        op = parts.op
        if not draft.tree.read(places.GRADIENT_EXCLUSIONS):  # older releases have no table
            return
        if parts.gradient and None in (op.unused_inputs, op.unused_outputs):
            effect = f"upstream's test of {places.GRADIENT_EXCLUSIONS} may fail"
            draft.note(f"state `unused_inputs` and `unused_outputs`, or {effect}")

        inputs: Sequence[str] = ()
        outputs: Sequence[str] = ()
        definition = cpp.op_definitions(draft.read(parts.definition)).get(op.name)
        if definition:
            inputs = definition.inputs
            outputs = definition.outputs
        if op.unused_inputs:
            self._list(draft, parts, _Side.INPUTS, unused=op.unused_inputs, specs=inputs)
        if op.unused_outputs:
            self._list(draft, parts, _Side.OUTPUTS, unused=op.unused_outputs, specs=outputs)

    def _list(
        self, draft: Draft, parts: Parts, side: _Side, *, unused: Unused, specs: Sequence[str]
    ) -> None:
        op = parts.op.name
        entry = _entry(op, unused, specs)
        if parts.gradient:
            _refuse_if_read(draft, parts.gradient, op=op, side=side, unused=unused, specs=specs)
        add_entry = partial(_with_entry, side=side, op=op, entry=entry)
        draft.edit(places.GRADIENT_EXCLUSIONS, f"list the unused {side} of {op}", add_entry)

    def check_op(self, subject: Subject, op: Anatomy) -> Iterator[Finding]:
        data = subject.read(places.GRADIENT_EXCLUSIONS)
        input_table, divider, output_table = data.partition(_FUNCTIONS[_Side.OUTPUTS].encode())
        if not divider:
            return
        for path in op.gradients:
            if path.startswith(f"{places.ADOPTED}/"):  # an adopted set has no keys for the tables
                continue
            gradient = subject.module(path).gradients.get(op.name)
            if gradient and gradient.args.args:
                yield from self._compare(op.name, path, gradient, _Side.INPUTS, input_table)
                yield from self._compare(op.name, path, gradient, _Side.OUTPUTS, output_table)

    def _compare(
        self, op: str, path: str, gradient: ast.FunctionDef, side: _Side, table: bytes
    ) -> Iterator[Finding]:
        table_name = posixpath.basename(places.GRADIENT_EXCLUSIONS)
        attributes = _attributes_read(gradient)
        whole_entry = _whole_entry(op)

        if side in attributes and whole_entry.encode() in table:
            cause = f"the gradient of {op} reads op.{side}, which {table_name} lists as unused"
            fix = "Remove that entry."
        elif side in attributes or None in attributes or f'{{"{op}"'.encode() in table:
            return
        else:
            cause = f"the gradient of {op} reads no op.{side}, and {table_name} does not say so"
            fix = f'State unused_{side} = "all" in the manifest, or add {whole_entry} there.'
        yield self.finding(
            file=path, line=gradient.lineno, cause=cause, fix=fix, severity=Severity.WARNING
        )


def as_manifest_keys(data: bytes, op: cpp.OpDefinition) -> dict[str, str | list[str]]:
    """Return the `unused_inputs` and `unused_outputs` that would give an op its present entries."""
    input_table, _, output_table = data.partition(_FUNCTIONS[_Side.OUTPUTS].encode())
    sides = [(_Side.INPUTS, input_table, op.inputs), (_Side.OUTPUTS, output_table, op.outputs)]
    keys: dict[str, str | list[str]] = {}
    for side, table, specs in sides:
        keys[f"unused_{side}"] = []
        for row in _ROW.finditer(table):
            if row["op"].decode() != op.name:
                continue
            # After the name come the number of indices, and then the indices.
            numbers = re.findall(rb"\d+", row["entry"].rpartition(b'"')[2])
            indices = set(map(int, numbers[1:]))
            names = [cpp.spec_name(spec) for index, spec in enumerate(specs) if index in indices]
            keys[f"unused_{side}"] = names if numbers else "all"
    if not any(keys.values()):
        return {}
    return keys


def _attributes_read(gradient: ast.FunctionDef) -> set[str | None]:
    """Return the attributes that a gradient reads of its op.

    None is among them if it uses the op in another way, such as passing it on: then any may be.
    """
    op_name = gradient.args.args[0].arg
    attributes: set[str | None] = set()
    for parent in syntax.walk(gradient):
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.Name) and node.id == op_name:
                attributes.add(parent.attr if isinstance(parent, ast.Attribute) else None)
    return attributes


def _refuse_if_read(
    draft: Draft, path: str, *, op: str, side: _Side, unused: Unused, specs: Sequence[str]
) -> None:
    """Raise Misfit if the gradient reads a tensor that the manifest calls unused.

    Only a full build frees the tensors, so nothing cheaper would show this mistake.
    """
    for gradient in _functions_decorated_with(draft.read(path), op):
        if not gradient.args.args:
            continue
        tensors = f"{gradient.args.args[0].arg}.{side}"
        forbidden = {tensors}
        if unused != "all":
            forbidden = {f"{tensors}[{index}]" for index in _indices(unused, specs)}

        for node in syntax.walk(gradient):
            if isinstance(node, ast.Attribute | ast.Subscript) and ast.unparse(node) in forbidden:
                cause = f"the gradient reads {ast.unparse(node)}, which `unused_{side}` lists"
                raise Misfit(f"{path}:{node.lineno}: {cause}", path=path, line=node.lineno)


def _functions_decorated_with(data: bytes, op: str) -> Iterator[ast.FunctionDef]:
    """Yield the functions whose decorator names the op, under whatever name it was imported."""
    for statement in syntax.parse(data).statements:
        if not isinstance(statement, ast.FunctionDef):
            continue
        if any(op in syntax.strings_in(decorator) for decorator in statement.decorator_list):
            yield statement


def _indices(unused: Sequence[str], specs: Sequence[str]) -> list[int]:
    return [index for index, spec in enumerate(specs) if cpp.spec_name(spec) in unused]


def _whole_entry(op: str) -> str:
    """Return the entry which says that a gradient uses no tensor of a side."""
    return f'{{"{op}"}}'


def _entry(op: str, unused: Unused, specs: Sequence[str]) -> str:
    """Return the table's entry for these unused tensors, or raise Misfit if it can have none."""
    names = [cpp.spec_name(spec) for spec in specs]
    if unused == "all" or set(unused) == set(names):
        return _whole_entry(op)

    for name in unused:
        if name not in names:
            hint = did_you_mean(name, names)
            raise Misfit(f"{op} has no input or output {name!r} to call unused{hint}")

    indices = _indices(unused, specs)
    # The table counts tensors, so after a list of them, "N * T", the indices are not known.
    follows_a_list = any("*" in spec for spec in specs[: indices[-1] + 1])
    if len(indices) > _MOST_INDICES or follows_a_list:
        limit = f"{_MOST_INDICES} unused tensors at most, and none from a list on"
        raise Misfit(f"TensorFlow's table holds {limit}")
    listed = ", ".join(map(str, indices))
    return f'{{"{op}", {len(indices)}, {{{listed}}}}}'


def _with_entry(data: bytes, side: _Side, op: str, entry: str) -> bytes:
    """Put an op's entry in its sorted place in one table, and keep the array's size right."""
    function = _FUNCTIONS[side]
    pattern = rf"{function}\(.*?OpIndexInfo, (?P<size>\d+)> a = \{{\{{"
    head = re.search(pattern.encode(), data, re.DOTALL)
    if not head:
        raise places.unknown_layout(f"table in {function}")
    start = head.end()
    end = data.find(b"}};", start)
    if end < 0 or not _ROW.search(data, start, end):
        raise places.unknown_layout(f"table in {function}")

    name = op.encode()
    if b'{"%s"' % name in data[start:end]:
        for row in _ROW.finditer(data, start, end):
            if row["op"] == name:
                return plain_text.splice(data, *row.span("entry"), f"{entry},")

    # Where no row is later, it goes before the last, which is out of order on purpose.
    for following in _ROW.finditer(data, start, end):
        if following["op"] > name:
            break
    line = f"{following['indent'].decode()}{entry},\n"
    data = plain_text.insert_lines(data, following.start(), line)
    # The size comes before the rows, so its position still holds.
    return plain_text.splice(data, *head.span("size"), str(int(head["size"]) + 1))
