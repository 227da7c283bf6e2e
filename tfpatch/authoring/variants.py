"""A ported set: the old release keeps its entries, and the new one gets variants where it needs them."""

import posixpath
from collections.abc import Sequence

from packaging.version import Version

from tfpatch.authoring import ranges
from tfpatch.authoring.rebase import FITS, MERGED, UPSTREAM, Outcome
from tfpatch.authoring.set_files import SetFiles
from tfpatch.plan import File
from tfpatch.sets.model import Edit, NewFile, Patch, PatchSet


def with_variants(
    patch_set: PatchSet, outcomes: Sequence[Outcome], releases: tuple[Version, Version], revisions: tuple[str, str]
) -> PatchSet:
    origin, onto = releases
    files = SetFiles(patch_set.contents)
    if onto not in patch_set.tensorflow:
        files.document["tensorflow"] = ranges.widened(patch_set.tensorflow, onto)
    late_patches = []
    plain_files = sum(file.origin == "files" for file in patch_set.files)
    for outcome in reversed(outcomes):  # so that a new entry moves none that is still to come
        entry = outcome.entry
        if not isinstance(entry, NewFile | Patch | Edit) or not entry.serves(origin):
            continue
        kind = "patch" if isinstance(entry, Patch) else "edit" if isinstance(entry, Edit) else "file"
        if isinstance(entry, NewFile) and entry.origin == "files":
            if outcome.result in (FITS, UPSTREAM):
                continue
            source = files.free_name(f"{ranges.name_of(origin, onto)}/{entry.file}")
            files.files[source] = files.files.pop(entry.source)
            files.add_entry("file", {"source": source, "file": entry.file})
            table = files.entry("file", -1)
        else:
            table = files.entry(kind, entry.index - plain_files * (kind == "file"))
        if isinstance(entry, Patch) and not entry.base:
            table["base"] = revisions[0]
        if outcome.result == FITS:
            if not entry.serves(onto):
                table["tensorflow"] = ranges.widened(entry.tensorflow, onto)
            continue
        written = table.unwrap()
        if origin == onto:  # no range tells the two apart
            del files.document[kind][entry.index - plain_files * (kind == "file") if entry.origin != "files" else -1]
            new_range, position = str(entry.tensorflow), entry.index - 1
        else:
            (table["tensorflow"], new_range), position = ranges.split(entry.tensorflow, origin, onto), entry.index
        if outcome.edit:
            files.add_entry("edit", {**written, **outcome.edit, "tensorflow": new_range}, position)
        elif outcome.result == MERGED:
            name = entry.source if isinstance(entry, Patch) else f"{posixpath.basename(entry.file)}.patch"
            source = files.free_name(f"{ranges.name_of(onto, origin)}/{posixpath.basename(name)}")
            files.files[source] = File(outcome.diff)
            values = {"source": source, "base": revisions[1], "tensorflow": new_range}
            files.add_entry("patch", values, position) if kind == "patch" else late_patches.append(values)
    for values in reversed(late_patches):
        files.add_entry("patch", values)
    return files.as_set(patch_set.source)
