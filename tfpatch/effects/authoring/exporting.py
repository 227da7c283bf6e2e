"""Plans as plain patches for one release. Nothing in them depends on the time or on the machine."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from tfpatch.effects.authoring.set_files import SetFiles
from tfpatch.ground.system.errors import Refused
from tfpatch.ground.system.files import SYMLINK, Change, File
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff import gitdiff, mail
from tfpatch.ground.text.starlark.buildifier import value_text
from tfpatch.model.sets import bare
from tfpatch.model.sets.model import PatchSet
from tfpatch.plan.set_plan import SetPlan, combine


@dataclass(frozen=True)
class Exported:
    name: str
    header: bytes
    changes: tuple[Change, ...]

    def as_mail(self) -> bytes:
        return self.header + gitdiff.render(self.changes)


def patches(sets: Sequence[PatchSet], plans: Sequence[SetPlan]) -> list[Exported]:
    """One for each message of each patch, and one for what lies before or after those."""
    names = SetFiles({bare.SERIES: File(b"")})
    found = []
    for patch_set, plan in zip(sets, plans, strict=True):
        for name, prose, title, changes in _parts(patch_set, plan):
            if changes:
                name = names.free_name(f"{bare.safe_name(name)}.patch")
                names.files[name] = File(b"")
                found.append(Exported(name, mail.stable_header(prose, title), changes))
    return found


def _parts(
    patch_set: PatchSet, plan: SetPlan
) -> Iterator[tuple[str, bytes, str, tuple[Change, ...]]]:
    title = " ".join(
        [
            f"{patch_set.name} {patch_set.version}{':' * bool(patch_set.summary)}",
            *patch_set.summary.split(),
        ]
    )
    for is_patch, units in groupby(plan.units, key=lambda unit: unit.kind == "patch"):
        if not is_patch:
            yield patch_set.name, b"", title, combine(units)
        for unit in units if is_patch else ():
            stem = posixpath.splitext(posixpath.basename(patch_set.patches[unit.index].source))[0]
            yield stem, unit.prose, stem, unit.changes


def _sides(exported: Sequence[Exported]) -> Iterator[tuple[str, File]]:
    return (
        (c.path, side)
        for patch in exported
        for c in patch.changes
        for side in (c.before, c.after)
        if side
    )


def _refuse_binary(exported: Sequence[Exported], tool: str) -> None:
    if paths := sorted(
        {path for path, file in _sides(exported) if plain_text.is_binary(file.data)}
    ):
        raise Refused(
            f"{tool} cannot patch binary files",
            problems=paths,
            hint="`--format mail` can carry them.",
        )


def for_quilt(exported: Sequence[Exported]) -> dict[str, File]:
    _refuse_binary(exported, "quilt")
    series = "".join(f"{patch.name}\n" for patch in exported)
    return {
        **{patch.name: File(patch.as_mail()) for patch in exported},
        bare.SERIES: File(series.encode()),
    }


def for_git_am(exported: Sequence[Exported]) -> dict[str, File]:
    """Numbered, so that a shell's `*` gives their order."""
    return {
        f"{number:04}-{p.name.lstrip('0123456789-') or 'x'}": File(p.as_mail())
        for number, p in enumerate(exported, 1)
    }


def for_bazel(exported: Sequence[Exported], package: str) -> tuple[dict[str, File], str]:
    """With the attributes to paste into `http_archive`. Bazel's patcher can take prose for a diff, so there is none."""
    _refuse_binary(exported, "Bazel")
    files = {patch.name: File(gitdiff.render(patch.changes)) for patch in exported}
    needs_gnu_patch = any(
        file.mode == SYMLINK
        or b"\r" in file.data
        or not file.data
        or not path.isascii()
        or " " in path
        for path, file in _sides(exported)
    ) or any(b"\n\\ No newline" in file.data for file in files.values())
    labels = value_text("patches", [f"//{package}:{name}" for name in files])
    snippet = (
        '    patch_args = ["-p1"],\n'
        + '    patch_tool = "patch",\n' * needs_gnu_patch
        + f"    patches = {labels},\n"
    )
    return {**files, "BUILD": File(b'exports_files(glob(["*.patch"]))\n')}, snippet
