"""Making a set of an op's out-of-tree source."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from tfpatch.effects.authoring import set_folder
from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.system.files import File
from tfpatch.ground.text import python_spans, syntax
from tfpatch.model.layout import cpp, python_code
from tfpatch.model.ops import roles
from tfpatch.model.sets import locations, manifest
from tfpatch.model.sets.adopted import guessing, sorting
from tfpatch.model.sets.adopted.guessing import Choices
from tfpatch.model.sets.folder import MANIFEST
from tfpatch.model.sets.model import PatchSet


@dataclass(frozen=True, kw_only=True)
class Adoption:
    """A set that was written, and what was found for it. Paths are relative to the source."""

    name: str
    folder: Path
    import_as: str
    ops: list[str]
    roles: dict[str, str]  # of each file of the set
    left_out: dict[str, str]  # the folder's other files, each with the reason
    warnings: list[str]


def adopt_folder(folder: Path, choices: Choices, *, out: Path | None = None) -> Adoption:
    """Write a manifest into the folder, or with `out` a new set that has a copy of its files."""
    if (folder / MANIFEST).exists():
        raise BadInput(
            f"{folder} is a set already", hint=f"Edit its {MANIFEST}, or delete that to start anew."
        )
    contents = guessing.read_source(folder)
    for pattern in choices.exclude:
        if not any(sorting.matches(path, [pattern]) for path in contents):
            raise BadInput(f"--exclude {pattern!r} matches no file of {folder}")

    choices = guessing.completed(choices, contents, folder=folder)
    patch_set = _parsed(choices, contents, folder=folder)
    if not patch_set.ops:
        raise BadInput(f"with those files left out, {folder} has no op")
    adoption = _account(patch_set, contents, choices=choices, folder=out or folder)

    if out:
        set_folder.create(out, _copy(patch_set, choices))
    else:
        set_folder.update(folder, old={}, new={MANIFEST: patch_set.contents[MANIFEST]})
    return adoption


def _parsed(choices: Choices, contents: Mapping[str, File], *, folder: Path) -> PatchSet:
    with_manifest = {**contents, MANIFEST: guessing.manifest_file(choices)}
    return manifest.parse(with_manifest, locations.source_of(folder))


def _copy(patch_set: PatchSet, choices: Choices) -> dict[str, File]:
    """Return the files of a copy. It has only what the set uses, so it need exclude nothing."""
    assert patch_set.adopted
    prefix = ""
    if choices.import_as and "." not in choices.import_as:
        # pytest names a package after its folder, so that must keep its name.
        prefix = f"{choices.import_as}/"
        choices = replace(choices, import_as="")
    files = {}
    for entry in patch_set.adopted.files:
        files[prefix + entry.source] = patch_set.contents[entry.source]
    files[MANIFEST] = guessing.manifest_file(replace(choices, exclude=(), tests=()))
    return files


def _account(
    patch_set: PatchSet, contents: Mapping[str, File], *, choices: Choices, folder: Path
) -> Adoption:
    adopted = patch_set.adopted
    assert adopted
    used = {entry.source: contents[entry.source].data for entry in adopted.files}
    role_of_file = {}
    for path, data in used.items():
        role_of_file[path] = "test" if path in adopted.tests else _role(path, data)

    programs = guessing.programs(contents)
    left_out = {}
    for path in contents:
        if path in used:
            continue
        reason = "it is not among the chosen tests"
        if path in programs:
            reason = "it has a main() of its own"
        elif sorting.matches(path, choices.exclude):
            reason = "it is excluded"
        left_out[path] = sorting.why_unused(path) or reason

    return Adoption(
        name=patch_set.name,
        folder=folder,
        import_as=adopted.import_as,
        ops=[op.name for op in patch_set.ops],
        roles=role_of_file,
        left_out=left_out,
        warnings=[*_warnings(patch_set, used), *adopted.obstacles],
    )


def _role(path: str, data: bytes) -> str:
    if not roles.is_python(path):
        return ", ".join(sorted(roles.classify(path, data))).replace("_", " ")
    found = []
    if python_spans.uses_of(data, python_code.OP_LOADER):
        found.append("loader")
    if roles.registers_a_gradient(data):
        found.append("gradient")
    return ", ".join(found) or "module"


def _warnings(patch_set: PatchSet, used: Mapping[str, bytes]) -> list[str]:
    """Name what will keep the set from passing, as far as its source shows that."""
    assert patch_set.adopted
    warnings = []
    sources = []
    for path, data in used.items():
        if roles.is_python(path) and not syntax.parses(data):
            warnings.append(f"{path} is not valid Python 3; `tfpatch check` names the edits")
        if roles.is_cpp_source(path) and not roles.is_program(path):
            sources.append(data)

    gpu_only_ops = cpp.gpu_only_ops(sources)
    for op in patch_set.ops:
        if op.name in gpu_only_ops:
            warnings.append(f"{op.name} has a kernel only for GPUs")
    if not patch_set.adopted.tests:
        warnings.append("no test was found, so `try` has nothing to run")
    elif not any(map(roles.is_python, patch_set.adopted.tests)):
        warnings.append("all its tests are in C++, which `try` runs only with --tree or --release")
    return warnings
