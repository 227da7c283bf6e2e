"""Writes what was taken as a set: its files, its patches and its manifest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tfpatch.effects.authoring import set_files
from tfpatch.effects.authoring.lift.cpp import whole_files
from tfpatch.effects.authoring.lift.result import Form, Lifting, Taken
from tfpatch.ground.system.files import Change, File
from tfpatch.ground.text.diff import gitdiff
from tfpatch.model.layout import naming, places
from tfpatch.model.ops import roles
from tfpatch.model.ops.parts import OpParts
from tfpatch.model.sets import bare
from tfpatch.model.sets.folder import MANIFEST
from tfpatch.plan.wiring import exclusions


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """Which of the set's files have which role. The C++ of an op is known from its origins."""

    wrappers: Mapping[str, str]  # by op
    gradients: Mapping[str, str]  # by op
    tests: Sequence[str]


def contents(
    lifting: Lifting, ops: Sequence[OpParts], assignment: Assignment, *, set_name: str
) -> dict[str, File]:
    """Return the files of the set."""
    manifest = bare.manifest_text(set_name, bare.FIRST_VERSION, top={}, patches=[])
    files = set_files.SetFiles({MANIFEST: File(manifest.encode())})
    for taken in lifting.taken.values():
        if taken.form is Form.APPENDED:
            patch = files.free_name(f"{naming.stem(taken.path)}.patch")
            files.files[patch] = File(_patch_for(lifting, taken))
            files.add_entry("patch", {"source": patch})
        else:
            files.files[f"files/{taken.path}"] = File(taken.data)

    for op in ops:
        entry = _op_entry(lifting, op, assignment)
        # One entry is enough to give each test its rule.
        entry["tests"] = list(assignment.tests) if op is ops[0] else []
        files.add_entry("op", entry)
    for op in ops:
        if op.xla_kernels:
            paths = [lifting.path_for(origin) for origin in op.xla_kernels]
            files.add_entry("xla_kernel", {"op": op.op, "kernels": paths})
    return dict(files.as_set(set_name).contents)


def _patch_for(lifting: Lifting, taken: Taken) -> bytes:
    assert lifting.target
    before = File(lifting.target.index.read(taken.path))
    return gitdiff.render([Change(taken.path, before, File(taken.data))])


def _op_entry(lifting: Lifting, op: OpParts, assignment: Assignment) -> dict[str, Any]:
    definition = lifting.path_for(op.definitions[0].path)
    wrapper = assignment.wrappers.get(op.op)
    gradient = assignment.gradients.get(op.op)

    entry: dict[str, Any] = {"name": op.op}
    if definition.startswith(places.USER_OPS):
        entry["kind"] = "user"
    entry["wrapper"] = "standard" if wrapper else "none"
    entry["definition"] = definition
    entry["kernels"] = [path for path in _kernel_files(lifting, op) if path != definition]
    entry["module"] = wrapper
    entry["gradient"] = gradient
    if gradient:
        table = lifting.source.index.read(places.GRADIENT_EXCLUSIONS)
        entry |= exclusions.as_manifest_keys(table, op.definitions[0].op)
    return entry


def _kernel_files(lifting: Lifting, op: OpParts) -> list[str]:
    """Return the set's files that register an op's kernels, with their headers and helpers."""
    paths = [lifting.path_for(origin) for origin in op.kernels]
    for header in lifting.source.headers.reached_from([*op.kernels, op.definitions[0].path]):
        if roles.is_header(header) and header in lifting.taken:
            paths += [path for path in whole_files.family_of(header) if path in lifting.taken]
    return list(dict.fromkeys(paths))
