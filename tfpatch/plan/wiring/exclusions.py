"""The table of the tensors that each gradient does not use.

A wrong entry frees a tensor that the gradient needs, so entries come only from what the manifest states.
"""

import ast
import re
from functools import partial

from tfpatch.ground.system.errors import Misfit, did_you_mean
from tfpatch.ground.text import plain_text, syntax
from tfpatch.model.layout import cpp, places
from tfpatch.model.sets.model import Unused
from tfpatch.plan.draft import Draft
from tfpatch.plan.wiring.parts import Parts

_MOST_INDICES = 4  # the size of the array in each entry


def wire_exclusions(draft: Draft, parts: Parts) -> None:
    op, path = parts.op, places.GRADIENT_EXCLUSIONS
    if not draft.tree.read(path):
        return
    if parts.gradient and None in (op.unused_inputs, op.unused_outputs):
        draft.note(
            f"state `unused_inputs` and `unused_outputs`, or upstream's test of {path} may fail"
        )
    definition = cpp.op_definitions(draft.read(parts.definition)).get(op.name)
    for side, unused, specs in (
        ("Input", op.unused_inputs, definition.inputs if definition else ()),
        ("Output", op.unused_outputs, definition.outputs if definition else ()),
    ):
        if unused:
            entry = _entry(op.name, unused, specs)
            if parts.gradient:
                _refuse_if_read(draft, parts.gradient, op.name, f"{side.lower()}s", unused, specs)
            summary = f"list the unused {side.lower()}s of {op.name}"
            draft.edit(path, summary, partial(_insert, side=side, op=op.name, entry=entry))


def _refuse_if_read(
    draft: Draft, path: str, op: str, side: str, unused: Unused, specs: tuple[str, ...]
) -> None:
    """Only a full build frees the tensors, so nothing cheaper would show this mistake."""
    indices = {at for at, spec in enumerate(specs) if cpp.spec_name(spec) in unused}
    for function in syntax.parse(draft.read(path)).statements:
        if isinstance(function, ast.FunctionDef) and any(
            op in syntax.strings_in(d) for d in function.decorator_list
        ):
            tensors = f"{''.join(argument.arg for argument in function.args.args[:1])}.{side}"
            reads = {tensors} if unused == "all" else {f"{tensors}[{at}]" for at in indices}
            for node in ast.walk(function):
                if isinstance(node, ast.Attribute | ast.Subscript) and ast.unparse(node) in reads:
                    raise Misfit(
                        f"{path}:{node.lineno}: the gradient reads {ast.unparse(node)}, which `unused_{side}` lists"
                    )


def _entry(op: str, unused: Unused, specs: tuple[str, ...]) -> str:
    names = [cpp.spec_name(spec) for spec in specs]
    if unused == "all" or set(unused) == set(names):
        return f'{{"{op}"}},'
    for name in set(unused) - set(names):
        raise Misfit(
            f"{op} has no input or output {name!r} to call unused{did_you_mean(name, names)}"
        )
    indices = sorted({names.index(name) for name in unused})
    if len(indices) > _MOST_INDICES or any("*" in spec for spec in specs[: indices[-1] + 1]):
        raise Misfit(
            f"TensorFlow's table holds {_MOST_INDICES} unused tensors at most, and none from a list on"
        )
    return f'{{"{op}", {len(indices)}, {{{", ".join(map(str, indices))}}}}},'


def _insert(data: bytes, side: str, op: str, entry: str) -> bytes:
    pattern = (
        rb"OpGradientUnused%sIndices\(.*?OpIndexInfo, (\d+)> a = \{\{(.*?)\}\};" % side.encode()
    )
    table = re.search(pattern, data, re.DOTALL)
    rows = (
        list(re.compile(rb'^( *)(\{"(\w+)".*,)', re.MULTILINE).finditer(data, *table.span(2)))
        if table
        else []
    )
    if not table or not rows:
        raise places.unknown_layout(f"table in OpGradientUnused{side}Indices")
    for row in rows:
        if row[3].decode() == op:
            return plain_text.splice(data, *row.span(2), entry)
    # The last row is out of order on purpose, and stays last.
    later = next((row for row in rows[:-1] if row[3].decode() > op), rows[-1])
    data = plain_text.insert_lines(data, later.start(), f"{later[1].decode()}{entry}\n")
    return plain_text.splice(data, *table.span(1), str(int(table[1]) + 1))
