"""The files that sets bring whole, by their paths in the tree, and their changes to others."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from packaging.version import Version

from tfpatch.effects.addon.changed_code import ChangedFile
from tfpatch.ground.system.errors import Refused
from tfpatch.ground.system.files import EXECUTABLE, REGULAR
from tfpatch.ground.text.diff.hunks import ADDED, REMOVED
from tfpatch.ground.text.diff.patchfile import Diff, FileDiff
from tfpatch.model.layout import places
from tfpatch.model.sets import locations
from tfpatch.model.sets.model import Edit, Patch, PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.view import EmptyTree, Tree
from tfpatch.plan.draft import Draft
from tfpatch.plan.planning import explicit, patch_paths, patches, planner
from tfpatch.plan.planning.old_files import OldFiles

_TOP_FOLDERS = (places.TOP, places.THIRD_PARTY)


@dataclass(frozen=True)
class Source:
    data: bytes
    own_path: str | None  # the user's file, where one has just these bytes
    set_name: str
    mode: int = REGULAR


@dataclass
class Sources:
    files: dict[str, Source] = field(default_factory=dict)
    user_wrappers: dict[str, Source] = field(default_factory=dict)  # by op
    changes: dict[str, list[ChangedFile]] = field(default_factory=dict)  # by set

    @property
    def not_covered(self) -> list[str]:
        paths = [change.path for changes in self.changes.values() for change in changes]
        return [f"{path}: changes to existing code" for path in dict.fromkeys(paths)]


def gather(sets: Sequence[PatchSet], release: Version) -> Sources:
    gathered = Sources()
    tree: Tree = EmptyTree()
    for patch_set in sets:
        draft = Draft(patch_set, tree)
        gathered.changes[patch_set.name] = _fill(draft, release)
        if draft.misfits:
            raise Refused(f"{patch_set.name} does not fit its own files", problems=draft.misfits)
        folder = locations.folder_of(patch_set.source)
        own_paths = {}
        for entry in patch_set.files:
            own_paths[entry.file, entry.contents.data] = str(folder / entry.source)
        for path, file in draft.tree.files.items():
            gathered.files.pop(path, None)
            if file:
                own_path = own_paths.get((path, file.data))
                mode = EXECUTABLE if file.mode == EXECUTABLE else REGULAR
                gathered.files[path] = Source(file.data, own_path, patch_set.name, mode)
        for op in patch_set.ops:
            if op.serves(release) and op.user_wrapper is not None:
                contents = patch_set.contents
                name = next(name for name in contents if contents[name].data == op.user_wrapper)
                wrapper = Source(op.user_wrapper, str(folder / name), patch_set.name)
                gathered.user_wrappers[op.name] = wrapper
        tree = draft.tree
    return gathered


def _fill(draft: Draft, release: Version) -> list[ChangedFile]:
    """Add the set's own files to the draft, and return its changes to TensorFlow's."""
    changes = []
    for file in draft.set.files:
        if file.serves(release):
            with draft.working_on(file):
                planner.add_file(draft, file)
    for patch in draft.set.patches:
        if patch.serves(release):
            changes += _patch_own_files(draft, patch)
    for edit in draft.set.edits:
        if not edit.serves(release):
            continue
        if draft.tree.read(edit.file):
            with draft.working_on(edit):
                explicit.apply(draft, edit)
        else:
            changes.append(_change_of_edit(edit))
    return changes


def _patch_own_files(draft: Draft, patch: Patch) -> list[ChangedFile]:
    changes: list[ChangedFile] = []
    for diff in patch.diffs:
        level = _level_of(diff) if patch.strip is None else patch.strip
        resolved = []
        with draft.working_on(patch):
            resolved = patch_paths.resolve(diff, level, draft.tree, None)
        own = []
        for file, old, _ in resolved:
            if old is None or draft.tree.read(old):
                own.append(file)
            else:
                changes.append(_change_of_diff(old, file))
        if own:
            part = replace(patch, diffs=(replace(diff, files=own),), strip=level)
            patches.apply(draft, part, OldFiles(draft.set, History()))
    return changes


def _level_of(diff: Diff) -> int | None:
    """Find the level that leaves a folder of the tree's top first, since there is no tree to ask.

    A checkout's own folder is often named `tensorflow` too. Return None where no name tells.
    """
    for file in diff.files:
        name = file.new_name or file.old_name or ""
        folders = re.split("/+", name)[:-1]
        if folders[:1] in (["a"], ["b"]):
            return 1
        for level, folder in enumerate(folders):
            holds_another_top = level + 1 < len(folders) and folders[level + 1] in _TOP_FOLDERS
            if folder == places.THIRD_PARTY or (folder == places.TOP and not holds_another_top):
                return level
    return None


def _change_of_diff(path: str, diff: FileDiff) -> ChangedFile:
    lines = [line for hunk in diff.hunks for line in hunk.lines]
    added = tuple(text for mark, text in lines if mark == ADDED)
    removed = tuple(text for mark, text in lines if mark == REMOVED)
    return ChangedFile(path, added, removed)


def _change_of_edit(edit: Edit) -> ChangedFile:
    old, new = "", ""
    if edit.replace:
        old, new = edit.replace.old, edit.replace.new
    items = [item for items in edit.add.values() for item in items]
    new = "\n".join([new, edit.python_import or "", edit.append or "", edit.new_rule or "", *items])
    return ChangedFile.between(edit.file, old.encode(), new.encode())
