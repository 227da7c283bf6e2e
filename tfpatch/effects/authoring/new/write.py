"""Putting a new op's files and manifest entries into a set: a new one, or one that exists."""

from pathlib import Path

from tfpatch.effects.authoring import set_files, set_folder
from tfpatch.effects.authoring.new import api_def_files, cpp_files, op_test_files, python_files
from tfpatch.effects.authoring.new.design import OpDesign
from tfpatch.ground.system.errors import Refused
from tfpatch.ground.system.files import File
from tfpatch.model.layout import api, places
from tfpatch.model.sets import bare, library, locations
from tfpatch.model.sets.folder import MANIFEST
from tfpatch.model.sets.model import OpKind, PatchSet, WrapperKind


def existing_set(folder: Path) -> PatchSet | None:
    """Return the set in a folder, to which an op can be added. None if the folder is free."""
    if not (folder / MANIFEST).exists():
        set_folder.require_free(folder)
        return None
    patch_set = library.load(folder)
    if locations.is_bundled(patch_set.source):
        raise Refused(
            f"{patch_set.name} is bundled with tfpatch, and is never written to",
            hint="Copy it first.",
        )
    if patch_set.adopted:
        raise Refused(
            f"{patch_set.name} is adopted, and has a layout of its own",
            hint="Give a new folder with --out.",
        )
    return patch_set


def with_op(old: PatchSet | None, op: OpDesign, folder: Path) -> PatchSet:
    """Return the old set with an op added, or a new set with that op. Nothing is written."""
    texts = {f"files/{path}": text for path, text in _tree_files(op).items()}
    if op.wrapper is WrapperKind.USER:
        texts[_user_wrapper_file(op)] = python_files.wrapper(op)

    if old:
        _require_room(old, op, paths=set(texts), folder=folder)
        files = set_files.SetFiles(old.contents)
    else:
        name = bare.safe_name(folder.resolve().name)
        manifest_text = bare.manifest_text(name, bare.FIRST_VERSION, top={}, patches=[])
        files = set_files.SetFiles({MANIFEST: File(manifest_text.encode())})

    for path, text in texts.items():
        files.files[path] = File(text.encode())
    files.add_entry("op", _op_entry(op))
    if op.has_xla:
        files.add_entry("xla_kernel", {"op": op.name})
    return files.as_set(str(folder.resolve()))


def _require_room(old: PatchSet, op: OpDesign, *, paths: set[str], folder: Path) -> None:
    """Refuse to add an op to a set that has an op of that name, or one of its files."""
    if any(entry.name == op.name for entry in old.ops):
        raise Refused(f"{old.name} already has the op {op.name}")
    taken = sorted(paths.intersection(old.contents))
    if taken:
        raise Refused(f"{folder} already has files that {op.name} needs", problems=taken)


def _tree_files(op: OpDesign) -> dict[str, str]:
    """Return the op's files, by their paths in TensorFlow's tree."""
    files = {
        api.api_def_path(op.name): api_def_files.base(op),
        api.api_def_path(op.name, api.PYTHON_API): api_def_files.hiding(op),
    }

    definition = cpp_files.definition(op)
    kernel = cpp_files.kernel(op)
    if op.kind is OpKind.USER:
        files[f"{places.USER_OPS}/{op.stem}.cc"] = cpp_files.source_file(definition, kernel)
    else:
        files[f"{places.OPS}/{op.stem}.cc"] = cpp_files.source_file(definition)
        files[f"{places.KERNELS}/{op.stem}.cc"] = cpp_files.source_file(kernel)

    if op.wrapper is WrapperKind.STANDARD:
        files[f"{places.PYTHON_OPS}/{op.stem}.py"] = python_files.wrapper(op)
    if op.has_gradient:
        files[f"{places.PYTHON_OPS}/{op.function}_grad.py"] = python_files.gradient(op)
    files[f"{places.PYTHON_OPS}/{op.stem}_test.py"] = op_test_files.op_test(op)

    if op.has_xla:
        files[f"{places.XLA_KERNELS}/{op.stem}.cc"] = cpp_files.xla_kernel_file(op)
        files[f"{places.PYTHON_OPS}/{op.stem}_xla_test.py"] = op_test_files.xla_test(op)
    return files


def _user_wrapper_file(op: OpDesign) -> str:
    """Name the fragment for user_ops.py. It is no file of the tree, so it is not below files/."""
    return f"{op.function}_wrapper.py"


def _op_entry(op: OpDesign) -> dict[str, str]:
    """Return the keys of the op's `[[op]]` in the manifest."""
    entry = {"name": op.name, "kind": op.kind.value, "wrapper": op.wrapper.value}
    if op.wrapper is WrapperKind.USER:
        entry["user_wrapper"] = _user_wrapper_file(op)
    if op.has_gradient:
        # The gradient that is written reads neither, so eager execution need not keep them.
        entry["unused_inputs"] = "all"
        entry["unused_outputs"] = "all"
    return entry
