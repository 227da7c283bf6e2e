"""Writes the api_def that an op may do without where it was, and needs once it is wired anew."""

from collections.abc import Sequence

from tfpatch.effects.authoring.lift.result import Form, Lifting, Taken, as_text
from tfpatch.model.layout import api
from tfpatch.model.ops.parts import OpParts
from tfpatch.model.sets.adopted import api_defs


def add_missing_api_defs(lifting: Lifting, ops: Sequence[OpParts]) -> None:
    """Give each op that has no base api_def one, made of its `.Doc()` text or else a stub."""
    undocumented = []
    for op in ops:
        if api.api_def_path(op.op) not in lifting.taken and not api.is_internal(op.op):
            undocumented.append(op)

    docs: dict[str, str] = {}
    for origin in dict.fromkeys(op.definitions[0].path for op in undocumented):
        definition = lifting.taken[lifting.path_for(origin)]
        data, docs_in_file = api_defs.split_off_docs(definition.data)
        lifting.take(definition.with_data(data))
        docs |= docs_in_file

    for op in undocumented:
        definition_found = op.definitions[0]
        text = as_text(api_defs.base(definition_found.op, docs.get(op.op, "")))
        path = api.api_def_path(op.op)
        lifting.take(Taken(path=path, origin=definition_found.path, form=Form.WRITTEN, text=text))
