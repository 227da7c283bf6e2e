"""Turning plans into plain patches for one release.

Nothing in the patches depends on the time or the machine, so two exports are identical.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import PurePosixPath
from typing import NamedTuple

from tfpatch.effects.authoring.set_files import free_name
from tfpatch.ground.system.errors import Refused
from tfpatch.ground.system.files import SYMLINK, Change, File
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff import gitdiff, mail
from tfpatch.ground.text.starlark.buildifier import value_text
from tfpatch.model.sets import bare
from tfpatch.model.sets.model import PatchSet
from tfpatch.plan.set_plan import SetPlan, Unit, UnitKind, combine


@dataclass(frozen=True, kw_only=True)
class ExportedPatch:
    """One plain patch."""

    name: str  # of its file
    header: bytes  # mail headers and the message
    changes: tuple[Change, ...]

    def as_mail(self) -> bytes:
        return self.header + gitdiff.render(self.changes)


class BazelExport(NamedTuple):
    """A Bazel package of patches, and the attributes to paste into `http_archive`."""

    files: dict[str, File]
    snippet: str


@dataclass(frozen=True, kw_only=True)
class _Part:
    """A part of a set's plan that becomes one patch."""

    stem: str  # for the file's name
    prose: bytes  # the message that it came with, if any
    title: str  # the subject, if it came with none
    changes: tuple[Change, ...]


def patches(sets: Sequence[PatchSet], plans: Sequence[SetPlan]) -> list[ExportedPatch]:
    """Cut the sets' plans into patches, in order, and give each a file name of its own."""
    exported = []
    taken_names = set[str]()
    for patch_set, plan in zip(sets, plans, strict=True):
        for part in _parts(patch_set, plan):
            if not part.changes:
                continue
            name = free_name(f"{bare.safe_name(part.stem)}.patch", taken=taken_names)
            taken_names.add(name)
            header = mail.stable_header(part.prose, part.title)
            exported.append(ExportedPatch(name=name, header=header, changes=part.changes))
    return exported


def _parts(patch_set: PatchSet, plan: SetPlan) -> Iterator[_Part]:
    """Give one part for each message of each patch, and one for each run of other work."""
    for is_patch, units in groupby(plan.units, key=_is_patch):
        if not is_patch:
            title = _title(patch_set)
            yield _Part(stem=patch_set.name, prose=b"", title=title, changes=combine(units))
            continue
        for unit in units:
            stem = PurePosixPath(patch_set.patches[unit.index].source).stem
            yield _Part(stem=stem, prose=unit.prose, title=stem, changes=unit.changes)


def _is_patch(unit: Unit) -> bool:
    return unit.kind is UnitKind.PATCH


def _title(patch_set: PatchSet) -> str:
    """Return one line with the set's name, version and summary."""
    title = f"{patch_set.name} {patch_set.version}"
    if not patch_set.summary:
        return title
    return " ".join([f"{title}:", *patch_set.summary.split()])


def for_quilt(exported: Sequence[ExportedPatch]) -> dict[str, File]:
    """Return the files of a quilt series."""
    _refuse_binary(exported, tool="quilt")
    files = {}
    series = ""
    for patch in exported:
        files[patch.name] = File(patch.as_mail())
        series += f"{patch.name}\n"
    files[bare.SERIES] = File(series.encode())
    return files


def for_git_am(exported: Sequence[ExportedPatch]) -> dict[str, File]:
    """Return mails for `git am`. They are numbered, so that a shell's `*` gives their order."""
    files = {}
    for number, patch in enumerate(exported, start=1):
        name_without_number = patch.name.lstrip("0123456789-")
        files[f"{number:04}-{name_without_number}"] = File(patch.as_mail())
    return files


def for_bazel(exported: Sequence[ExportedPatch], package: str) -> BazelExport:
    """Return patches for `http_archive`, to be kept in this package of the user's workspace."""
    _refuse_binary(exported, tool="Bazel")
    files = {}
    labels = []
    for patch in exported:
        # There is no header, since Bazel's patcher can take prose for a diff.
        files[patch.name] = File(gitdiff.render(patch.changes))
        labels.append(f"//{package}:{patch.name}")

    snippet = '    patch_args = ["-p1"],\n'
    if _needs_gnu_patch(exported):
        snippet += '    patch_tool = "patch",\n'
    snippet += f"    patches = {value_text('patches', labels)},\n"

    files["BUILD"] = File(b'exports_files(glob(["*.patch"]))\n')
    return BazelExport(files, snippet)


def _needs_gnu_patch(exported: Sequence[ExportedPatch]) -> bool:
    """Tell whether the patches use something that Bazel's own patcher cannot handle."""
    for path, file in _touched_files(exported):
        if file.mode == SYMLINK or not file.data or b"\r" in file.data:
            return True
        if not path.isascii() or " " in path:
            return True
    return any(b"\n\\ No newline" in gitdiff.render(patch.changes) for patch in exported)


def _refuse_binary(exported: Sequence[ExportedPatch], *, tool: str) -> None:
    binary_paths = set()
    for path, file in _touched_files(exported):
        if plain_text.is_binary(file.data):
            binary_paths.add(path)
    if binary_paths:
        raise Refused(
            f"{tool} cannot patch binary files",
            problems=sorted(binary_paths),
            hint="`--format mail` can carry them.",
        )


def _touched_files(exported: Sequence[ExportedPatch]) -> Iterator[tuple[str, File]]:
    """Give each path that the patches change, with its file before and after each change."""
    for patch in exported:
        for change in patch.changes:
            if change.before:
                yield change.path, change.before
            if change.after:
                yield change.path, change.after
