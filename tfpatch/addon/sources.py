"""The files that sets bring whole, at their paths in the tree, and what they do to files that they lack."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from packaging.version import Version

from tfpatch.errors import Misfit, Refused
from tfpatch.layout import places
from tfpatch.planning import explicit, patch_paths, patches, planner
from tfpatch.planning.draft import Draft
from tfpatch.planning.old_files import OldFiles
from tfpatch.sets import sources
from tfpatch.sets.model import Patch, PatchSet
from tfpatch.tree.history import History
from tfpatch.tree.view import EmptyTree, Tree


@dataclass(frozen=True)
class Source:
    data: bytes
    own_path: str | None  # the user's file, where one has just these bytes
    set_name: str


@dataclass
class Sources:
    files: dict[str, Source] = field(default_factory=dict)
    user_wrappers: dict[str, Source] = field(default_factory=dict)  # by op
    not_covered: list[str] = field(default_factory=list)


def gather(sets: Sequence[PatchSet], release: Version) -> Sources:
    found = Sources()
    tree: Tree = EmptyTree()
    for patch_set in sets:
        draft = Draft(patch_set, tree)
        found.not_covered += [f"{path}: changes to existing code" for path in _fill(draft, release)]
        if draft.misfits:
            raise Refused(f"{patch_set.name} does not fit its own files", problems=draft.misfits)
        folder = sources.folder_of(patch_set.source)
        own = {(entry.file, entry.contents.data): str(folder / entry.source) for entry in patch_set.files}
        for path, file in draft.tree.files.items():
            found.files.pop(path, None)
            if file:
                found.files[path] = Source(file.data, own.get((path, file.data)), patch_set.name)
        for op in patch_set.ops:
            if op.serves(release) and op.user_wrapper is not None:
                name = next(name for name, file in patch_set.contents.items() if file.data == op.user_wrapper)
                found.user_wrappers[op.name] = Source(op.user_wrapper, str(folder / name), patch_set.name)
        tree = draft.tree
    found.not_covered = list(dict.fromkeys(found.not_covered))
    return found


def _fill(draft: Draft, release: Version) -> list[str]:
    """Returns TensorFlow's own files that the set changes."""
    others = []
    for file in draft.set.files:
        if file.serves(release):
            with draft.working_on(file):
                planner.add_file(draft, file)
    for patch in draft.set.patches:
        if patch.serves(release):
            others += _patch_own_files(draft, patch)
    for edit in (edit for edit in draft.set.edits if edit.serves(release)):
        if draft.tree.read(edit.file):
            with draft.working_on(edit):
                explicit.apply(draft, edit)
        else:
            others.append(edit.file)
    return others


def _patch_own_files(draft: Draft, patch: Patch) -> list[str]:
    others = []
    for diff in patch.diffs:
        names = [file.new_name or file.old_name or "" for file in diff.files]
        # With no tree to look at, the level is the one that leaves TensorFlow's top folder.
        levels = (name.count("/", 0, at) for name in names if (at := name.find(f"{places.TOP}/")) >= 0)
        level = next(levels, 1) if patch.strip is None else patch.strip
        try:
            resolved = patch_paths.resolve(diff, level, draft.tree, None)
        except Misfit:
            others += names
            continue
        own = [file for file, old, _ in resolved if old is None or draft.tree.read(old)]
        others += [old for file, old, _ in resolved if old and file not in own]
        if own:
            part = replace(patch, diffs=(replace(diff, files=own),), strip=level)
            patches.apply(draft, part, OldFiles(draft.set, History()))
    return others
