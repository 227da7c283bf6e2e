"""Folding the user's edits into one set, each in the plainest form that can hold it.

In order of preference, an edit goes into a file that the set adds, into a user wrapper, into
`[[edit]]` entries, or into a patch. The caller proves that the result gives the edits back.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from tfpatch.effects.authoring.capturing import build_entries, patch_refresh
from tfpatch.effects.authoring.manifest_blocks import ManifestBlocks, new_block
from tfpatch.effects.authoring.set_files import SetFiles
from tfpatch.ground.system.errors import Refused
from tfpatch.ground.system.files import SYMLINK, Change, File
from tfpatch.ground.text import plain_text, python_edits, syntax
from tfpatch.ground.text.diff import gitdiff
from tfpatch.ground.text.diff.merge import Collision, merge, merge_files
from tfpatch.model.layout import places
from tfpatch.model.ops import roles
from tfpatch.model.sets import bare, folder, library, patch_names
from tfpatch.model.sets.model import Patch, PatchSet
from tfpatch.model.tree import view
from tfpatch.model.tree.view import Tree
from tfpatch.plan.set_plan import SetPlan, Unit, UnitKind

NEW_PATCH = "captured.patch"


class _Touch(NamedTuple):
    """What one part of the set does to one file."""

    unit: Unit
    change: Change


class Folding:
    """Folds edits into a copy of one set. Call `fold` for each edit, and then `finish`."""

    def __init__(
        self, patch_set: PatchSet, *, plan: SetPlan, base: str | None, tree: Tree, releases: str
    ) -> None:
        """Start from a set and its plan.

        Args:
            base: The revision to record for new patches.
            tree: The tree with the set applied.
            releases: The range to give new patches and edits. Empty stands for all releases.
        """
        self._patch_set = patch_set
        self._units = plan.units
        self._has_conflicts = bool(plan.conflicts)
        # Where the set is applied only in part, this is its last applied patch.
        self._last_patch: Patch | None = None
        if plan.until:
            self._last_patch = patch_set.patches[plan.units[-1].index]
        self._base = base
        self._tree_without_set = view.before(tree, plan.changes)
        self._releases = releases
        self._files = SetFiles(patch_set.contents, patch_set.names)
        # What messages of existing patches should now do, by path.
        self._refreshed: dict[Unit, dict[str, Change]] = {}
        self._new_patches: dict[str, list[Change]] = {}

    def fold(self, edit: Change, *, patch_name: str | None) -> str:
        """Fold in one edit, and return the place in the set where it went.

        `edit` starts from the file as this set leaves it. `patch_name` forces it into that patch.
        """
        if not patch_name and library.is_bare(self._patch_set):
            patch_name = self._default_patch_of_bare_set()
        if patch_name:
            return self._into_patch(edit, patch_name)

        touches = _touches(self._units, edit.path)
        if touches:
            place = self._into_own_file(edit, touches[0]) or self._into_user_wrapper(edit)
        else:
            place = self._into_new_file(edit)
        if not place:
            place = self._into_edit_entries(edit, touches)
        if not place:
            place = self._into_patch(edit, self._files.free_name(NEW_PATCH))
        return place

    @property
    def files(self) -> SetFiles:
        """The copy of the set, for a caller that adds entries of its own."""
        return self._files

    def finish(self, source: str) -> PatchSet:
        """Write out the patches, and return the changed set, to be kept at `source`."""
        for index in {unit.index for unit in self._refreshed}:
            self._refresh_patch(self._patch_set.patches[index])
        until = self._patch_set.until
        for name, changes in self._new_patches.items():
            new_source = self._add_patch(name, changes)
            if until:
                until = new_source
        return replace(self._files.as_set(source), until=until)

    def _default_patch_of_bare_set(self) -> str:
        """Name the patch for an edit of a bare set, which can hold nothing but patches."""
        if bare.SERIES in self._patch_set.contents:
            return NEW_PATCH
        return self._patch_set.patches[-1].source

    def _into_own_file(self, edit: Change, first_touch: _Touch) -> str | None:
        """Change or delete the set's copy of a file that the set adds."""
        if first_touch.unit.kind is not UnitKind.FILE:
            return None
        source = self._patch_set.files[first_touch.unit.index].source
        # Later entries may have changed the file too. Their lines must stay out of the copy.
        try:
            file = merge_files(edit.before, first_touch.change.after, edit.after)
        except Collision:
            return None

        if file and file.mode != SYMLINK:
            self._files.files[source] = file
            return source
        # Any other source is named in the manifest, so it cannot just be deleted.
        if file is None and source.startswith("files/"):
            del self._files.files[source]
            return source
        return None

    def _into_new_file(self, edit: Change) -> str | None:
        """Put a new file into the set's `files/` folder."""
        if edit.before or not edit.after:
            return None
        # A set cannot hold a link, and ignores files that look like litter.
        if edit.after.mode == SYMLINK or folder.is_litter(edit.path):
            return None
        source = f"files/{edit.path}"
        self._files.files[source] = edit.after
        return source

    def _into_user_wrapper(self, edit: Change) -> str | None:
        """Put an edit that lies wholly within a user wrapper into that wrapper's own file."""
        if edit.path != places.USER_OPS_PY or not edit.before or not edit.after:
            return None
        for op_table in self._files.document.get("op", ()):
            source = op_table.get("user_wrapper")
            if not source:
                continue
            wrapper = self._files.files[source]
            data = _edited_wrapper(wrapper.data, old=edit.before.data, new=edit.after.data)
            if data is not None:
                self._files.files[source] = replace(wrapper, data=data)
                return str(source)
        return None

    def _into_edit_entries(self, edit: Change, touches: list[_Touch]) -> str | None:
        """Add `[[edit]]` entries, where those serve better than a patch."""
        if not edit.before or not edit.after:
            return None
        if edit.before.mode != edit.after.mode or edit.after.mode == SYMLINK:
            return None
        old = edit.before.data
        new = edit.after.data

        entries = None
        if roles.is_build_file(edit.path):
            entries = build_entries.as_rule_edits(edit.path, old=old, new=new)
        # A patch is applied before wiring and edits, and could change where those put their lines.
        kinds = {touch.unit.kind for touch in touches}
        if not entries and kinds & {UnitKind.WIRING, UnitKind.EDIT}:
            entries = build_entries.as_replacements(edit.path, old=old, new=new)
        if not entries:
            return None

        for entry in entries:
            self._files.add_entry("edit", {**entry, "tensorflow": self._releases})
        return "[[edit]]"

    def _into_patch(self, edit: Change, name: str) -> str:
        """Put an edit into the patch of this name, which may be a new one."""
        unit = self._message_for(edit.path, name)
        edit = self._as_seen_by_patch(edit, unit, name)
        if unit is None:
            if not name.endswith(bare.SUFFIXES):
                name += ".patch"
            self._new_patches.setdefault(name, []).append(edit)
            return name

        # The message's new change covers what it did to the file so far, and the edit.
        touches = _touches([unit], edit.path)
        if touches:
            edit = replace(edit, before=touches[0].change.before)
        self._refreshed.setdefault(unit, {})[edit.path] = edit
        return self._patch_set.patches[unit.index].source

    def _message_for(self, path: str, patch_name: str) -> Unit | None:
        """Choose a message of the named patch: the last that changes the file, or else the last.

        Return None if the set has no such patch.
        """
        units = []
        named_patches = patch_names.with_whole_name(self._patch_set, patch_name)
        for patch in named_patches:
            units += self._units_of(patch)
        if not units:
            if named_patches:
                reason = "is not applied" if self._last_patch else "is for other releases"
                raise Refused(f"{patch_name} {reason}, and stays as it is")
            return None

        touches = _touches(units, path)
        if touches:
            return touches[-1].unit
        return units[-1]

    def _as_seen_by_patch(self, edit: Change, unit: Unit | None, patch_name: str) -> Change:
        """Restate an edit for the file as it is just after `unit`, or else after all patches."""
        if unit:
            later_units = list(self._units[self._units.index(unit) + 1 :])
        else:
            kinds_after_patches = (UnitKind.WIRING, UnitKind.EDIT)
            later_units = [other for other in self._units if other.kind in kinds_after_patches]

        before = edit.before
        later_touches = _touches(later_units, edit.path)
        if later_touches:
            before = later_touches[0].change.before
        try:
            after = merge_files(edit.before, before, edit.after)
        except Collision:
            raise Refused(
                f"{edit.path}: the edit rests on lines that the set adds after {patch_name}",
                hint="Capture it into a new set with --out DIR.",
            ) from None
        return Change(edit.path, before, after)

    def _units_of(self, patch: Patch) -> list[Unit]:
        """Return what each message of a patch does. A patch for other releases has none."""
        units = []
        for unit in self._units:
            if unit.kind is UnitKind.PATCH and unit.index == patch.index:
                units.append(unit)
        return units

    def _refresh_patch(self, patch: Patch) -> None:
        if self._has_conflicts:
            data = self._resolved(patch)
        else:
            data = patch_refresh.refreshed(
                patch,
                units=self._units_of(patch),
                new_changes=self._refreshed,
                tree=self._tree_without_set,
            )
        old_file = self._files.files[patch.source]
        self._files.files[patch.source] = replace(old_file, data=data)

    def _resolved(self, patch: Patch) -> bytes:
        """Write the patch that had conflicts anew. Its old diffs name files that may be gone."""
        (unit,) = self._units_of(patch)
        if patch.strip not in (None, 1):
            if library.is_bare(self._patch_set):
                raise Refused(
                    f"{patch.source} has -p{patch.strip}, and capture writes diffs for -p1",
                    hint="Make a set of the series with `tfpatch import`.",
                )
            del self._files.entry("patch", patch.index)["strip"]
        changes = {change.path: change for change in unit.changes} | self._refreshed[unit]
        return patch_refresh.rewritten(patch, changes.values(), prose=unit.prose)

    def _add_patch(self, wanted_name: str, changes: list[Change]) -> str:
        """Add a patch after the last one that is applied, and return its name in the set."""
        after = self._last_patch
        name = self._files.free_name(wanted_name)
        self._files.files[name] = File(gitdiff.render(changes))
        if not library.is_bare(self._patch_set):
            entry = {"source": name, "base": self._base, "tensorflow": self._releases}
            self._files.add_entry("patch", entry, after=after.index if after else None)
        elif bare.SERIES in self._files.files and after:
            self._insert_in_series(name, after=after)
        elif bare.SERIES in self._files.files:
            self._append_to(bare.SERIES, name)
            self._append_to(bare.MADE_UP_MANIFEST, f'\n[[patch]]\nsource = "{name}"')
        else:
            raise Refused(
                f"{self._patch_set.name} is one patch file, and cannot gain another",
                hint="Use --out DIR.",
            )
        return name

    def _insert_in_series(self, name: str, *, after: Patch) -> None:
        files = self._files.files
        series = files[bare.SERIES]
        listing = re.compile(
            rb"^\s*(\./)?%s(?!\S)" % re.escape(after.source.encode()), re.MULTILINE
        )
        match = listing.search(series.data)
        assert match, "the set was read from this series"
        offset = plain_text.next_line_start(series.data, match.end())
        data = plain_text.insert_lines(series.data, offset, f"{name}\n")
        files[bare.SERIES] = replace(series, data=data)

        blocks = ManifestBlocks(files[bare.MADE_UP_MANIFEST].data.decode())
        entry = new_block("patch", f"source = {json.dumps(name, ensure_ascii=False)}\n")
        blocks.insert_after(blocks.entries("patch")[after.index], entry)
        files[bare.MADE_UP_MANIFEST] = File(blocks.text().encode())

    def _append_to(self, path: str, text: str) -> None:
        old_data = self._files.files[path].data
        self._files.files[path] = File(plain_text.append(old_data, text))


def _touches(units: Iterable[Unit], path: str) -> list[_Touch]:
    """List, in order, what these units do to one file."""
    touches = []
    for unit in units:
        for change in unit.changes:
            if change.path == path:
                touches.append(_Touch(unit, change))
    return touches


def _edited_wrapper(wrapper: bytes, *, old: bytes, new: bytes) -> bytes | None:
    """Return the wrapper that would give the `new` user_ops.py, as `wrapper` gave the `old` one."""
    new_with_lf = plain_text.with_lf(new)
    appended = python_edits.appended_part(wrapper)
    above, old_body, below = plain_text.with_lf(old).partition(appended)
    if not old_body or not new_with_lf.startswith(above) or not new_with_lf.endswith(below):
        return None

    new_body = new_with_lf[len(above) : len(new_with_lf) - len(below)]
    try:
        edited = merge(old_body, new_body, wrapper)
    except Collision:
        return None
    if not syntax.parses(edited):
        return None

    # Blank lines at the wrapper's ends, and imports at its start, would come back in other places.
    expected = new_with_lf if b"\r\n" in old else new
    if above + python_edits.appended_part(edited) + below != expected:
        return None
    return edited
