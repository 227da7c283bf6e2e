"""The sets' changes as their own files show them, with no checkout of TensorFlow.

The sets are planned on an empty tree. What fits there is a file of their own. A patch or an edit of
any other file is taken to change one of TensorFlow's, of which only the quoted lines are known.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from tfpatch.ground.system.errors import Refused
from tfpatch.ground.system.files import EXECUTABLE, REGULAR
from tfpatch.ground.text.diff.patchfile import Diff, FileDiff
from tfpatch.model.layout import places
from tfpatch.model.sets import locations
from tfpatch.model.sets.model import Edit, Patch, PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.view import EmptyTree, Tree
from tfpatch.plan.draft import Draft
from tfpatch.plan.planning import explicit, patch_paths, patches, planner
from tfpatch.plan.planning.old_files import OldFiles
from tfpatch.plan.run import flags, left_out_ops
from tfpatch.plan.run.planned_changes import (
    AddedFile,
    ChangedFile,
    Passage,
    PlannedChanges,
    SetOutline,
)


def plan(sets: Sequence[PatchSet], release: Version) -> PlannedChanges:
    """Plan the sets, in order, with the entries that serve this release."""
    sets = [_in_own_layout(patch_set) for patch_set in sets]
    left_out_ops.refuse_their_sources(sets)
    added: dict[str, AddedFile] = {}
    changed: list[ChangedFile] = []
    user_wrappers: dict[str, AddedFile] = {}
    tree: Tree = EmptyTree()
    for patch_set in sets:
        draft = Draft(patch_set, tree)
        changed += _fill(draft, release)
        if draft.problems:
            raise Refused(f"{patch_set.name} does not fit its own files", problems=draft.problems)
        # A set may edit or delete a file of an earlier one.
        for path in draft.tree.files:
            added.pop(path, None)
        added.update(_written_files(draft))
        user_wrappers.update(_user_wrappers(patch_set, release))
        tree = draft.tree

    return PlannedChanges(
        sets=tuple(_outline(patch_set, release) for patch_set in sets),
        base=EmptyTree(),
        tree=tree,
        added=added,
        changed=tuple(changed),
        user_wrappers=user_wrappers,
        flags=flags.of_manifests(sets, {path: file.set_name for path, file in added.items()}),
    )


def _in_own_layout(patch_set: PatchSet) -> PatchSet:
    """Take an adopted set as its author wrote it, and not as it is rewritten for a tree."""
    if not patch_set.adopted:
        return patch_set
    return replace(patch_set, files=patch_set.adopted.files, ops=())


def _outline(patch_set: PatchSet, release: Version) -> SetOutline:
    """Take from a manifest what holds for this release."""
    ops = []
    op_tests: list[str] = []
    for op in patch_set.ops:
        if op.serves(release):
            ops.append(op)
            op_tests += op.tests or ()
    xla_tests: list[str] = []
    for kernel in patch_set.xla_kernels:
        if kernel.serves(release):
            xla_tests += kernel.tests or ()
    adopted = patch_set.adopted
    if adopted:
        op_tests += [f"{adopted.folder}/{path}" for path in adopted.tests]

    return SetOutline(
        name=patch_set.name,
        requires=tuple(requirement.name for requirement in patch_set.requires),
        ops=tuple(ops),
        named_tests=(*op_tests, *xla_tests),
        xla_tests=tuple(xla_tests),
        requirements=patch_set.python_requirements,
        adopted=adopted,
    )


def _written_files(draft: Draft) -> dict[str, AddedFile]:
    """Return the files that the draft's set adds or edits."""
    patch_set = draft.patch_set
    folder = locations.folder_of(patch_set.source)
    # The contents are in the key, since a patch may have changed a file after it was copied.
    own_paths = {}
    for entry in patch_set.files:
        own_paths[entry.file, entry.contents.data] = str(folder / entry.source)

    files = {}
    for path, file in draft.tree.files.items():
        if not file:
            continue
        files[path] = AddedFile(
            data=file.data,
            set_name=patch_set.name,
            mode=EXECUTABLE if file.mode == EXECUTABLE else REGULAR,
            own_path=own_paths.get((path, file.data)),
        )
    return files


def _user_wrappers(patch_set: PatchSet, release: Version) -> dict[str, AddedFile]:
    """Return the code that each of a set's ops appends to user_ops.py."""
    folder = locations.folder_of(patch_set.source)
    wrappers = {}
    for op in patch_set.ops:
        if op.user_wrapper is None or not op.serves(release):
            continue
        # An op holds only its wrapper's code, so the file is found by that.
        for name, file in patch_set.contents.items():
            if file.data == op.user_wrapper:
                own_path = str(folder / name)
                wrappers[op.name] = AddedFile(
                    data=file.data, set_name=patch_set.name, own_path=own_path
                )
                break
    return wrappers


def _fill(draft: Draft, release: Version) -> list[ChangedFile]:
    """Add the set's own files to the draft, and return its changes to TensorFlow's."""
    patch_set = draft.patch_set
    for file in patch_set.files:
        if file.serves(release):
            with draft.working_on(file):
                planner.add_file(draft, file)

    changes = []
    for patch in patch_set.patches:
        if patch.serves(release):
            for diff in patch.diffs:
                changes += _apply_to_own_files(draft, patch, diff)

    for edit in patch_set.edits:
        if not edit.serves(release):
            continue
        if draft.tree.read(edit.file):
            with draft.working_on(edit):
                explicit.apply(draft, edit)
        else:
            changes.append(_change_by_edit(edit, set_name=patch_set.name))
    return changes


def _apply_to_own_files(draft: Draft, patch: Patch, diff: Diff) -> list[ChangedFile]:
    """Apply the parts of a diff that add or edit the sets' files, and return the other parts."""
    level = patch.strip
    if level is None:
        level = _guess_level(diff)
    resolved_diffs = []  # it stays empty after a misfit, which the draft records
    with draft.working_on(patch):
        resolved_diffs = patch_paths.resolve(diff, level, draft.tree, None)

    own_diffs = []
    changes = []
    for file_diff, old_path, _ in resolved_diffs:
        if old_path is None or draft.tree.read(old_path):
            own_diffs.append(file_diff)
        else:
            changes.append(_change_by_diff(old_path, file_diff, set_name=draft.patch_set.name))
    if own_diffs:
        own_part = replace(patch, diffs=(replace(diff, files=own_diffs),), strip=level)
        patches.apply(draft, own_part, OldFiles(draft.patch_set, History()))
    return changes


def _guess_level(diff: Diff) -> int | None:
    """Find how many folders to strip from a diff's paths, since there is no tree to ask.

    That is the level which leaves one of the tree's top folders first. Return None where no name
    tells.
    """
    for file_diff in diff.files:
        name = file_diff.new_name or file_diff.old_name or ""
        *folders, _ = re.split("/+", name)
        if folders and folders[0] in ("a", "b"):  # git's prefixes
            return 1
        for level, folder in enumerate(folders):
            if folder == places.THIRD_PARTY:
                return level
            # A checkout's own folder is often named `tensorflow` too.
            holds_a_root = level + 1 < len(folders) and folders[level + 1] in places.SOURCE_ROOTS
            if folder == places.TOP and not holds_a_root:
                return level
    return None


def _change_by_diff(path: str, file_diff: FileDiff, *, set_name: str) -> ChangedFile:
    """Describe what a diff does to a file of TensorFlow's, with a passage for each hunk."""
    passages = []
    added_lines: list[bytes] = []
    removed_lines: list[bytes] = []
    for hunk in file_diff.hunks:
        passages.append(Passage(before=b"".join(hunk.old_lines), after=b"".join(hunk.new_lines)))
        added_lines += hunk.added_lines
        removed_lines += hunk.removed_lines
    return ChangedFile(
        path=path,
        set_name=set_name,
        passages=tuple(passages),
        is_whole=False,
        added_lines=tuple(added_lines),
        removed_lines=tuple(removed_lines),
    )


def _change_by_edit(edit: Edit, *, set_name: str) -> ChangedFile:
    """Describe what an [[edit]] does to a file of TensorFlow's, by the texts that it gives."""
    old_text = ""
    new_texts = []
    if edit.replace:
        old_text = edit.replace.old
        new_texts.append(edit.replace.new)
    for text in (edit.python_import, edit.append, edit.new_rule):
        if text:
            new_texts.append(text)
    for items in edit.add.values():
        new_texts += items

    passage = Passage(before=old_text.encode(), after="\n".join(new_texts).encode())
    return ChangedFile.of_passage(edit.file, passage, set_name=set_name, is_whole=False)
