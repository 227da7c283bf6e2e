"""Takes the definitions and the kernels of the ops, each file whole or in pieces."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from tfpatch.effects.authoring.lift.cpp import cutting, registering, whole_files
from tfpatch.effects.authoring.lift.result import Form, Lifting, Searchable, Taken
from tfpatch.ground.system.errors import Refused
from tfpatch.ground.system.files import File
from tfpatch.model.layout import places
from tfpatch.model.ops import roles
from tfpatch.model.ops.source_index import SourceIndex
from tfpatch.model.tree.view import Overlay

_ENDING = "_op.cc"
_ATTR_FROM_FUNCTION = re.compile(r"\.Attr\((\w+)\(\)\)")


def take(lifting: Lifting, *, definitions: Sequence[str], kernels: Sequence[str]) -> None:
    """Take what these files register for the ops, and the headers that only they use."""
    registrars = list(dict.fromkeys([*definitions, *kernels]))
    whole = whole_files.among(lifting, registrars)
    for origin in whole:
        is_in_usual_folder = posixpath.dirname(origin) in (places.OPS, places.USER_OPS)
        if origin in definitions and not is_in_usual_folder:
            lifting.take_whole(origin, path=lifting.new_path(places.OPS, _ENDING))
        else:
            lifting.take_whole(origin)

    for origin in registrars:
        _name_missing_gpu_code(lifting, origin, whole=whole)
        if origin in whole:
            continue
        folder = places.KERNELS
        if origin in definitions:
            folder = places.OPS
        elif origin.startswith(places.XLA_KERNELS):
            folder = places.XLA_KERNELS

        new_path = lifting.new_path(folder, _ENDING)
        taken = cutting.cut(lifting, origin, new_path=new_path, op_files=[*registrars, *whole])
        if origin in definitions:
            taken = replace(taken, text=_with_literal_specs(lifting.source, taken.text))
        _confirm(lifting, taken)
        lifting.take(taken)


def _with_literal_specs(source: Searchable, text: str) -> str:
    """Write out each attribute that a function supplies, so that wiring can read the signature."""
    for function in dict.fromkeys(_ATTR_FROM_FUNCTION.findall(text)):
        body = rf'\b{function}\(\) {{\s*return ((?:"[^"\n]*"\s*)+);\s*}}'
        specs = set()
        for path in source.cpp_files_with(f"{function}() {{"):
            specs.update(re.findall(body, source.text(path)))
        if len(specs) == 1:
            text = text.replace(f".Attr({function}())", f".Attr({specs.pop()})")
    return text


def _confirm(lifting: Lifting, taken: Taken) -> None:
    """Refuse pieces that register more or less than the shared file does for the ops."""
    origin = taken.origin
    tree = Overlay(lifting.source.tree, {origin: File(taken.data)})
    actual = registering.registered_by(SourceIndex(tree), origin)
    expected = registering.registered_by(lifting.source.index, origin)

    others = actual.keys() - set(lifting.ops)
    if lifting.target and taken.form is Form.APPENDED:
        others -= registering.registered_by(lifting.target.index, origin).keys()
    if others:
        raise Refused(
            f"{origin} registers {', '.join(sorted(others))} in a way that cannot be cut away",
            hint="Lift them together, with an --op for each.",
        )
    for op in lifting.ops:
        if actual.get(op) != expected.get(op):
            raise Refused(f"what {origin} registers for {op} cannot be cut out of it")


def _name_missing_gpu_code(lifting: Lifting, origin: str, *, whole: Sequence[str]) -> None:
    """Say so if a file has kernels for a GPU, and no GPU code goes with it."""
    if origin in whole and any(map(roles.is_gpu_code, whole)):
        return
    devices_by_op = registering.registered_by(lifting.source.index, origin)
    if any("GPU" in devices_by_op.get(op, ()) for op in lifting.ops):
        lifting.leave(origin, "its GPU kernels are registered, but no .cu.cc file is taken")
