"""Folding one file's edit into one set, in the plainest form that holds it."""

import contextlib
import posixpath
from dataclasses import replace

from tfpatch.effects.authoring import build_entries
from tfpatch.effects.authoring.set_files import SetFiles
from tfpatch.ground.system.errors import Refused
from tfpatch.ground.system.files import SYMLINK, Change, File
from tfpatch.ground.text import plain_text, python_edits, syntax
from tfpatch.ground.text.diff import gitdiff, mail
from tfpatch.ground.text.diff.merge import Collision, merge, merge_files
from tfpatch.model.layout import places
from tfpatch.model.layout.packages import BUILD_NAMES
from tfpatch.model.sets import bare, folder, library, manifest
from tfpatch.model.sets.model import Patch, PatchSet
from tfpatch.model.tree import view
from tfpatch.model.tree.view import Tree
from tfpatch.plan.planning import patch_paths
from tfpatch.plan.set_plan import SetPlan, Unit

NEW_PATCH = "captured.patch"


class Folding:
    def __init__(
        self, patch_set: PatchSet, plan: SetPlan, base: str | None, tree: Tree, releases: str = ""
    ) -> None:
        """`releases` is the range of the patches and edits that are added."""
        self._releases = releases
        self._set = patch_set
        self._units = plan.units
        self._base = base
        self._tree = view.before(tree, plan.changes)
        self._files = SetFiles(patch_set.contents)
        self._refreshed: dict[Unit, dict[str, Change]] = {}
        self._new_patches: dict[str, list[Change]] = {}

    def fold(self, edit: Change, patch: str | None) -> str:
        """`edit` starts from the file as this set leaves it. Returns where it went."""
        touching = [(unit, c) for unit in self._units for c in unit.changes if c.path == edit.path]
        if library.is_bare(self._set) and not patch:
            patch = (
                self._set.patches[-1].source if bare.SERIES not in self._set.contents else NEW_PATCH
            )
        if patch:
            return self._into_patch(edit, patch)
        first = touching[0][0] if touching else None
        with contextlib.suppress(Collision):
            if (
                first
                and first.kind == "file"
                and (where := self._into_own_file(edit, first, touching[0][1]))
            ):
                return where
        if where := self._into_new_file(edit) if not touching else self._into_wrapper(edit):
            return where
        is_text = edit.before and edit.after and edit.before.mode == edit.after.mode != SYMLINK
        old, new = (side.data if side else b"" for side in (edit.before, edit.after))
        entries = None
        if is_text and posixpath.basename(edit.path) in BUILD_NAMES:
            entries = build_entries.exact_edits(edit.path, posixpath.dirname(edit.path), old, new)
        if not entries and is_text and any(unit.kind in ("wiring", "edit") for unit, _ in touching):
            # A patch goes in before those, and could not be sure of leaving their lines where they are.
            entries = build_entries.replacements(edit.path, old, new)
        for entry in entries or ():
            self._files.add_entry("edit", {**entry, "tensorflow": self._releases})
        return "[[edit]]" if entries else self._into_patch(edit, self._files.free_name(NEW_PATCH))

    def _into_own_file(self, edit: Change, unit: Unit, added: Change) -> str | None:
        source, file = (
            self._set.files[unit.index].source,
            merge_files(edit.before, added.after, edit.after),
        )
        if file and file.mode != SYMLINK:
            self._files.files[source] = file
        elif file is None and source.startswith("files/"):
            del self._files.files[source]
        else:
            return None
        return source

    def _into_new_file(self, edit: Change) -> str | None:
        if (
            edit.before
            or not edit.after
            or edit.after.mode == SYMLINK
            or folder.is_litter(edit.path)
        ):
            return None
        self._files.files[f"files/{edit.path}"] = edit.after
        return f"files/{edit.path}"

    def _into_wrapper(self, edit: Change) -> str | None:
        """An edit that lies wholly within a user wrapper goes to that wrapper's own file."""
        if edit.path != places.USER_OPS_PY or not edit.before or not edit.after:
            return None
        old, new = plain_text.with_lf(edit.before.data), plain_text.with_lf(edit.after.data)
        for table in self._files.document.get("op", ()):
            if source := table.get("user_wrapper"):
                file = self._files.files[source]
                head, body, tail = old.partition(python_edits.appended_part(file.data))
                if body and new.startswith(head) and new.endswith(tail):
                    with contextlib.suppress(Collision):
                        data = merge(body, new[len(head) : len(new) - len(tail)], file.data)
                        # Blank lines at its ends, and imports at its start, would not come back in their places.
                        if syntax.parses(data) and head + python_edits.appended_part(
                            data
                        ) + tail == (new if b"\r\n" in edit.before.data else edit.after.data):
                            self._files.files[source] = replace(file, data=data)
                            return str(source)
        return None

    def _into_patch(self, edit: Change, name: str) -> str:
        names = (name, f"{name}.patch")
        units = [
            u
            for u in self._units
            if u.kind == "patch" and {*names} & _names_of(self._set.patches[u.index])
        ]
        if not units and any({*names} & _names_of(patch) for patch in self._set.patches):
            raise Refused(f"{name} is for other releases, and stays as it is")
        unit = next(
            (u for u in reversed(units) if any(c.path == edit.path for c in u.changes)),
            units[-1] if units else None,
        )
        last = (
            self._units.index(unit)
            if unit
            else sum(u.kind in ("file", "patch") for u in self._units) - 1
        )
        later = [c for u in self._units[last + 1 :] for c in u.changes if c.path == edit.path]
        here = later[0].before if later else edit.before
        try:
            after = merge_files(edit.before, here, edit.after)
        except Collision:
            raise Refused(
                f"{edit.path}: the edit rests on lines that the set adds after {name}",
                hint="Capture it into a new set with --out DIR.",
            ) from None
        if not unit:
            name = name if name.endswith(bare.SUFFIXES) else f"{name}.patch"
            self._new_patches.setdefault(name, []).append(Change(edit.path, here, after))
            return name
        before = next((c.before for c in unit.changes if c.path == edit.path), here)
        self._refreshed.setdefault(unit, {})[edit.path] = Change(edit.path, before, after)
        return self._set.patches[unit.index].source

    def finish(self, source: str) -> PatchSet:
        files = self._files
        for index in {unit.index for unit in self._refreshed}:
            patch = self._set.patches[index]
            files.files[patch.source] = replace(
                files.files[patch.source], data=self._rewritten(patch)
            )
        for name, changes in self._new_patches.items():
            name = files.free_name(name)
            files.files[name] = File(gitdiff.render(changes))
            if not library.is_bare(self._set):
                files.add_entry(
                    "patch", {"source": name, "base": self._base, "tensorflow": self._releases}
                )
            elif bare.SERIES in files.files:
                for listing, row in (
                    (bare.SERIES, name),
                    (bare.MADE_UP_MANIFEST, f'\n[[patch]]\nsource = "{name}"'),
                ):
                    files.files[listing] = File(plain_text.append(files.files[listing].data, row))
            else:
                raise Refused(
                    f"{self._set.name} is one patch file, and cannot gain another",
                    hint="Use --out DIR.",
                )
        return manifest.parse(files.contents(), source)

    def _rewritten(self, patch: Patch) -> bytes:
        """Only the edited files get new hunks. The message and the other files keep their bytes."""
        parts = []
        for unit in (
            unit for unit in self._units if (unit.kind, unit.index) == ("patch", patch.index)
        ):
            diff, fresh = patch.diffs[unit.message], dict(self._refreshed.get(unit, {}))
            resolved = patch_paths.resolve(diff, patch.strip, self._tree, None)
            changes = {change.path: change for change in unit.changes} | fresh
            is_plain = all(
                f.is_git and not f.move and (f.new_name or f"b/{old}") == f"b/{new or old}"
                for f, old, new in resolved
            )
            if fresh and not (
                is_plain
                and changes.keys() - fresh.keys() <= {new or old for _, old, new in resolved}
            ):
                if patch.strip not in (None, 1):
                    raise Refused(
                        f"{patch.source} has `strip = {patch.strip}`; capture writes diffs for 1"
                    )
                bodies = [
                    _render(change) for change in changes.values()
                ]  # one diff cannot mix two styles of path
            else:
                bodies = [
                    _render(fresh.pop(new or old or "")) if (new or old) in fresh else f.text
                    for f, old, new in resolved
                ]
                bodies += map(_render, fresh.values())
            if not any(bodies):
                raise Refused(
                    f"that would leave nothing of {patch.source}",
                    hint="Remove the patch from the set instead.",
                )
            prose = mail.without_diffstat(diff.prose) if unit in self._refreshed else diff.prose
            parts += [prose, *bodies, diff.tail]
        return b"".join(parts)


def _names_of(patch: Patch) -> set[str]:
    return {patch.source, posixpath.basename(patch.source)}


def _render(change: Change) -> bytes:
    return gitdiff.render([change] if change.before != change.after else [])
