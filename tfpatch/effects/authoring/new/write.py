"""A new op's files and manifest entries, in a new set or one that exists."""

from collections.abc import Mapping
from pathlib import Path

from tfpatch.effects.authoring import set_files
from tfpatch.effects.authoring.new import native, python
from tfpatch.effects.authoring.new.design import Design
from tfpatch.ground.system.errors import Refused
from tfpatch.ground.system.files import File
from tfpatch.model.layout import api, places
from tfpatch.model.sets import bare, library, locations
from tfpatch.model.sets.folder import MANIFEST
from tfpatch.model.sets.model import PatchSet


def existing(folder: Path) -> PatchSet | None:
    if not (folder / MANIFEST).exists():
        set_files.require_free(folder)
        return None
    found = library.load(folder)
    if locations.is_bundled(found.source):
        raise Refused(
            f"{found.name} is bundled with tfpatch, and is never written to", hint="Copy it first."
        )
    return found


def _tree_files(op: Design) -> dict[str, str]:
    (op_headers, definition), (kernel_headers, kernel) = native.definition(op), native.kernel(op)
    files = {api.api_def_path(op.name): native.base_api_def(op)}
    files[api.api_def_path(op.name, "python_api")] = native.hiding_api_def(op)
    if op.kind == "user":
        files[f"{places.USER_OPS}/{op.stem}.cc"] = native.source(
            op_headers | kernel_headers, definition, kernel
        )
    else:
        files[f"{places.OPS}/{op.stem}.cc"] = native.source(op_headers, definition)
        files[f"{places.KERNELS}/{op.stem}.cc"] = native.source(kernel_headers, kernel)
    if op.wrapper == "standard":
        files[f"{places.PYTHON_OPS}/{op.stem}.py"] = python.wrapper(op)
    if op.has_gradient:
        files[f"{places.PYTHON_OPS}/{op.function}_grad.py"] = python.gradient(op)
    files[f"{places.PYTHON_OPS}/{op.stem}_test.py"] = python.test(op)
    if op.has_xla:
        files[f"{places.XLA_KERNELS}/{op.stem}.cc"] = native.xla_kernel(op)
        files[f"{places.PYTHON_OPS}/{op.stem}_xla_test.py"] = python.xla_test(op)
    return files


def with_op(old: PatchSet | None, op: Design, folder: Path) -> PatchSet:
    name = bare.safe_name(folder.resolve().name)
    contents: Mapping[str, File] = (
        old.contents
        if old
        else {MANIFEST: File(bare.manifest_text(name, "0.1.0", {}, []).encode())}
    )
    texts = {f"files/{path}": text for path, text in _tree_files(op).items()}
    entry = {"name": op.name, "kind": op.kind, "wrapper": op.wrapper}
    if op.wrapper == "user":
        entry["user_wrapper"] = f"{op.function}_wrapper.py"
        texts[entry["user_wrapper"]] = python.wrapper(op)
    if old and any(other.name == op.name for other in old.ops):
        raise Refused(f"{old.name} already has the op {op.name}")
    if taken := sorted(texts.keys() & contents.keys()):
        raise Refused(f"{folder} already has files that {op.name} needs", problems=taken)
    files = set_files.SetFiles(contents)
    files.files |= {path: File(text.encode()) for path, text in texts.items()}
    files.add_entry(
        "op", entry | dict.fromkeys(["unused_inputs", "unused_outputs"] * op.has_gradient, "all")
    )
    if op.has_xla:
        files.add_entry("xla_kernel", {"op": op.name})
    return files.as_set(str(folder.resolve()))
