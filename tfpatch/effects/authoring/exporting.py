"""Turning plans into plain patches for one release.

Nothing in the patches depends on the time or the machine, so two exports are identical.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from itertools import groupby
from pathlib import PurePosixPath
from typing import NamedTuple

from tfpatch.effects.authoring.lists import rows
from tfpatch.effects.authoring.lists.rows import Comments
from tfpatch.effects.authoring.set_files import free_name
from tfpatch.ground.system.errors import Refused
from tfpatch.ground.system.files import SYMLINK, Change, File
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff import gitdiff, mail
from tfpatch.ground.text.starlark.buildifier import value_text
from tfpatch.model.sets import bare, patch_names
from tfpatch.model.sets.model import Patch, PatchSet
from tfpatch.plan.set_plan import SetPlan, Unit, UnitKind, combine


class Stage(IntEnum):
    """The runs of a set's work, in their order."""

    FILES = 0
    PATCHES = 1
    REST = 2  # wiring and edits


@dataclass(frozen=True, order=True)
class Place:
    """Where in some sets a patch comes from. Places sort in the order of work."""

    set: int  # the set's position
    stage: Stage
    index: int  # among the set's patches


@dataclass(frozen=True, kw_only=True)
class ExportedPatch:
    """One plain patch."""

    name: str  # of its file
    title: str  # the subject, if it came with none
    header: bytes  # mail headers and the message
    changes: tuple[Change, ...]
    place: Place
    entry: Patch | None = None  # None for a run of other work
    comments: Comments = field(default_factory=Comments)

    def as_mail(self) -> bytes:
        return self.header + gitdiff.render(self.changes)


class BazelExport(NamedTuple):
    """A Bazel package of patches, and the attributes to paste into `http_archive`."""

    files: dict[str, File]
    snippet: str


def patches(
    sets: Sequence[PatchSet], plans: Sequence[SetPlan], *, files_apart: bool = False
) -> list[ExportedPatch]:
    """Cut the sets' plans into patches, in order, and give each a file name of its own.

    With `files_apart`, a set's new files never share a patch with its wiring and edits.
    """
    exported = []
    taken_names = set[str]()
    for position, (patch_set, plan) in enumerate(zip(sets, plans, strict=True)):
        for patch in _parts(patch_set, plan, position=position, files_apart=files_apart):
            name = free_name(patch.name, taken=taken_names)
            taken_names.add(name)
            exported.append(replace(patch, name=name))
    return exported


def _parts(
    patch_set: PatchSet, plan: SetPlan, *, position: int, files_apart: bool
) -> Iterator[ExportedPatch]:
    """Give one patch for each message of each patch, and one for each run of other work."""

    def run_of(unit: Unit) -> Stage:
        stage = _stage_of(unit)
        if stage is Stage.FILES and not files_apart:
            return Stage.REST
        return stage

    comments_by_index = comments_of_patches(patch_set)
    for stage, units in groupby(plan.units, key=run_of):
        if stage is not Stage.PATCHES:
            if changes := combine(units):
                title = _title(patch_set)
                yield ExportedPatch(
                    name=f"{bare.safe_name(patch_set.name)}.patch",
                    title=title,
                    header=mail.stable_header(b"", title),
                    changes=changes,
                    place=Place(position, stage, index=0),
                )
            continue
        for unit in units:
            if not unit.changes:
                continue
            entry = patch_set.patches[unit.index]
            yield ExportedPatch(
                name=file_name_of(entry),
                title=_stem(entry),
                header=mail.stable_header(unit.prose, _stem(entry)),
                changes=unit.changes,
                place=Place(position, stage, index=entry.index),
                entry=entry,
                # Of several messages in one file, the first gets them.
                comments=comments_by_index.pop(entry.index, Comments()),
            )


def _stage_of(unit: Unit) -> Stage:
    if unit.kind is UnitKind.FILE:
        return Stage.FILES
    if unit.kind is UnitKind.PATCH:
        return Stage.PATCHES
    return Stage.REST


def file_name_of(patch: Patch) -> str:
    """Return the name under which a set's patch is exported, unless another has taken it."""
    return f"{bare.safe_name(_stem(patch))}.patch"


def _stem(patch: Patch) -> str:
    return PurePosixPath(patch.source).stem


def comments_of_patches(patch_set: PatchSet) -> dict[int, Comments]:
    """Return each patch's comments. A variant that has none gets those of its original."""
    comments_by_index = {}
    own_comments = list(rows.comments_by_patch(patch_set))
    for family in patch_names.families(patch_set):
        original = family[0]
        for patch in family:
            comments_by_index[patch.index] = (
                own_comments[patch.index] or own_comments[original.index]
            )
    return comments_by_index


def _title(patch_set: PatchSet) -> str:
    """Return one line with the set's name, version and summary."""
    title = f"{patch_set.name} {patch_set.version}"
    if not patch_set.summary:
        return title
    return " ".join([f"{title}:", *patch_set.summary.split()])


def for_quilt(exported: Sequence[ExportedPatch]) -> dict[str, File]:
    """Return the files of a quilt series."""
    refuse_binary(exported, tool="quilt")
    files = {}
    series = []
    for patch in exported:
        files[patch.name] = File(patch.as_mail())
        series += patch.comments.around(patch.name)
    files[bare.SERIES] = File(rows.series_text(series))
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
    refuse_binary(exported, tool="Bazel")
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


def refuse_binary(exported: Sequence[ExportedPatch], *, tool: str) -> None:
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
