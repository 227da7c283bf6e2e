"""Exporting into a folder that has the patches already, and changing as little there as will do.

A patch file stays as it is if it has the same message, and makes the same changes with no more fuzz
than its entry allows. So moved lines, or another way of writing a diff, change no file.
"""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from tfpatch.effects.authoring import exporting
from tfpatch.effects.authoring.combinations import Covering
from tfpatch.effects.authoring.exporting import ExportedPatch
from tfpatch.effects.authoring.lists import rows, selectors
from tfpatch.effects.authoring.lists.recipe import Recipe
from tfpatch.effects.authoring.lists.rows import Comments, Row
from tfpatch.effects.authoring.set_files import free_name
from tfpatch.ground.system.errors import BadInput, Refused
from tfpatch.ground.system.files import Change, File
from tfpatch.ground.text.diff import mail, patchfile
from tfpatch.model.sets import bare
from tfpatch.model.sets.folder import is_litter, read_file
from tfpatch.model.sets.model import Patch
from tfpatch.model.tree import view
from tfpatch.model.tree.view import Overlay, Tree
from tfpatch.plan.planning import as_written
from tfpatch.plan.set_plan import combine

_MAIL_NAME = re.compile(r"\d{4,}-.*\.patch")
_GNU_FUZZ = 2  # what GNU patch allows unless it is told otherwise
_SNIPPET_INDENT = 6  # that of a list in the first of several sources


@dataclass(frozen=True, kw_only=True)
class Refresh:
    """The files of an export in a folder, before and after. Other files there are not in it."""

    old: Mapping[str, File]
    new: Mapping[str, File]
    patches: Sequence[str]  # in the order to apply them
    notes: Sequence[str] = ()
    list_name: str | None = None  # of the one file that is no patch, such as `series`


@dataclass(frozen=True, kw_only=True)
class _Use:
    """What a patch file must do in one plan: its messages, and the tree that they start from."""

    before: Tree
    messages: Sequence[ExportedPatch]

    @property
    def changes(self) -> tuple[Change, ...]:
        return combine(self.messages)

    def as_file(self) -> File:
        return File(b"".join(message.as_mail() for message in self.messages))

    def is_served_by(self, file: File, *, strip: int | None, most_fuzz: int = _GNU_FUZZ) -> bool:
        """Tell whether a patch file has these messages, and makes their changes as written."""
        first = self.messages[0]
        try:
            diffs = patchfile.parse(file.data, first.name)
        except BadInput:
            return False
        headers = [mail.stable_header(diff.prose, first.title) for diff in diffs]
        if headers != [message.header for message in self.messages]:
            return False
        if any(part.is_damage for diff in diffs for part in diff.unread):
            return False
        tool = as_written.Tool(fuzz=min(most_fuzz, first.entry.fuzz if first.entry else 0))
        return as_written.makes(diffs, self.changes, on=self.before, strip=strip, tool=tool)


def _single_uses(exported: Sequence[ExportedPatch], base: Tree) -> list[_Use]:
    """Give each patch the tree that those before it leave."""
    uses = []
    tree = Overlay(base, {})
    for patch in exported:
        uses.append(_Use(before=Overlay(base, tree.files), messages=[patch]))
        tree.files.update(view.after(tree, patch.changes).files)
    return uses


def _read(folder: Path, paths: Iterable[str]) -> dict[str, File]:
    """Read those of a folder's files that exist."""
    files = {}
    for path in paths:
        if (folder / path).exists():
            files[path] = read_file(folder / path, root=folder.resolve())
    return files


class _Paths:
    """Finds each exported patch its path in an old list, or else a new path beside the last."""

    def __init__(self, old_rows: Sequence[Row], *, default_folder: str) -> None:
        self._unclaimed = [row for row in old_rows if row.path]
        self._taken = {row.path for row in self._unclaimed}
        self._folder = default_folder
        if self._unclaimed:
            self._folder = posixpath.dirname(self._unclaimed[0].path)

    def row_for(self, name: str, entry: Patch | None) -> Row:
        """Return the row that the old list has for a patch, or a new row."""
        namesakes = [row for row in self._unclaimed if _stem(row.path) == _stem(name)]
        if entry:
            same_path = [row for row in self._unclaimed if row.path == entry.source]
            namesakes = same_path or namesakes
        if namesakes:
            row = namesakes[0]
            self._unclaimed.remove(row)
        else:
            row = Row(path=free_name(posixpath.join(self._folder, name), taken=self._taken))
        self._taken.add(row.path)
        self._folder = posixpath.dirname(row.path)
        return row

    def beside(self, path: str) -> str:
        """Return a new path that is like one in use."""
        path = free_name(path, taken=self._taken)
        self._taken.add(path)
        return path


def _stem(path: str) -> str:
    return bare.safe_name(PurePosixPath(path).stem)


def of_quilt(folder: Path, exported: Sequence[ExportedPatch], base: Tree) -> Refresh:
    """Work out the new contents of a quilt series."""
    if not (folder / bare.SERIES).is_file():
        raise _not_an_export(folder, f"it has no file `{bare.SERIES}`")
    exporting.refuse_binary(exported, tool="quilt")
    old = _read(folder, [bare.SERIES])
    old_rows = rows.read_series(old[bare.SERIES].data)
    old |= _read(folder, [row.path for row in old_rows if row.path])

    paths = _Paths(old_rows, default_folder="")
    new = {}
    new_rows = []
    for use in _single_uses(exported, base):
        (patch,) = use.messages
        row = paths.row_for(patch.name, patch.entry)
        strip = 1 if row.strip is None else row.strip
        if row.path in old and use.is_served_by(old[row.path], strip=strip):
            new[row.path] = old[row.path]
        else:
            new[row.path] = use.as_file()
            row = replace(row, strip=row.strip if strip == 1 else None)
        new_rows += patch.comments.around(row.path, strip=row.strip)

    patches = list(new)
    new[bare.SERIES] = old[bare.SERIES]
    if new_rows != old_rows:
        new[bare.SERIES] = replace(old[bare.SERIES], data=rows.series_text(new_rows))
    return Refresh(old=old, new=new, patches=patches, list_name=bare.SERIES)


def of_mails(folder: Path, exported: Sequence[ExportedPatch], base: Tree) -> Refresh:
    """Work out the new contents of a folder of numbered mails."""
    names = _visible_names(folder)
    for name in names:
        if not _MAIL_NAME.fullmatch(name):
            raise _not_an_export(folder, f"{name} is no numbered mail")
    old = _read(folder, names)
    new = exporting.for_git_am(exported)
    for name, use in zip(list(new), _single_uses(exported, base), strict=True):
        is_mail = name in old and mail.is_mail(old[name].data)
        if is_mail and use.is_served_by(old[name], strip=1, most_fuzz=0):
            new[name] = old[name]
    return Refresh(old=old, new=new, patches=list(new))


def of_bazel_package(folder: Path, files: Mapping[str, File]) -> Refresh:
    """Work out the new contents of a Bazel package. Its patcher is its own, so only bytes count."""
    if _read(folder, ["BUILD"]).get("BUILD") != files["BUILD"]:
        raise _not_an_export(folder, "its BUILD file is not the one that an export writes")
    old_patches = [name for name in _visible_names(folder) if name.endswith(".patch")]
    patches = [name for name in files if name != "BUILD"]
    old = _read(folder, ["BUILD", *old_patches])
    return Refresh(old=old, new=files, patches=patches, list_name="BUILD")


def _visible_names(folder: Path) -> list[str]:
    names = sorted(path.name for path in folder.iterdir())
    return [name for name in names if not name.startswith(".") and not is_litter(name)]


def _not_an_export(folder: Path, reason: str) -> BadInput:
    return BadInput(
        f"{folder} is not an export in this format: {reason}",
        hint="Give the folder's own --format.",
    )


@dataclass(kw_only=True)
class _RecipePatch:
    """One row of a recipe: a patch of a set, or a run of its other work."""

    name: str
    comments: Comments
    entry: Patch | None
    own_file: File | None  # the entry's
    uses: list[_Use] = field(default_factory=list)  # one for each plan that has it


def _recipe_patches(covering: Covering, base: Tree) -> list[_RecipePatch]:
    """Gather the patches of all plans, in the order of the sets' entries."""
    sets = covering.combinations[0].sets
    for patch_set in sets:
        for entry in patch_set.entries:
            if entry.when and not isinstance(entry, Patch):
                raise Refused(
                    f"{patch_set.name}: {entry.origin} has a condition, and is no patch",
                    hint="A recipe keeps conditions only for patches. Use another --format.",
                )

    by_place: dict[exporting.Place, _RecipePatch] = {}
    for combination in covering.combinations:
        exported = exporting.patches(combination.sets, combination.plans, files_apart=True)
        exporting.refuse_binary(exported, tool="conda's patch")
        uses: dict[exporting.Place, _Use] = {}
        for use in _single_uses(exported, base):
            place = use.messages[0].place
            earlier = uses.get(place)  # of an earlier message in the same file
            if earlier:
                use = replace(earlier, messages=[*earlier.messages, *use.messages])
            uses[place] = use
        for place, use in uses.items():
            first = use.messages[0]
            own_file = sets[place.set].contents[first.entry.source] if first.entry else None
            recipe_patch = _RecipePatch(
                name=first.name, comments=first.comments, entry=first.entry, own_file=own_file
            )
            by_place.setdefault(place, recipe_patch).uses.append(use)

    for unplanned in covering.unplanned:
        patch_set, patch = sets[unplanned.set_position], unplanned.patch
        place = exporting.Place(unplanned.set_position, exporting.Stage.PATCHES, patch.index)
        by_place[place] = _RecipePatch(
            name=exporting.file_name_of(patch),
            comments=exporting.comments_of_patches(patch_set)[patch.index],
            entry=patch,
            own_file=patch_set.contents[patch.source],
        )
    return [by_place[place] for place in sorted(by_place)]


def of_recipe(recipe: Recipe, covering: Covering, base: Tree) -> Refresh:
    """Work out a recipe's new list, and the files that it names."""
    old_rows = recipe.rows()
    old = _read(recipe.path.parent, [row.path for row in old_rows if row.path])
    paths = _Paths(old_rows, default_folder="patches")
    new, new_rows, notes = _as_recipe_files(_recipe_patches(covering, base), paths, old)
    patches = list(new)

    new_recipe = replace(recipe.file, data=recipe.with_rows(new_rows))
    for path in old.keys() - new.keys():
        # Another source may list it too, or a comment keep it for later.
        if path.encode() in new_recipe.data:
            del old[path]
    old[recipe.path.name] = recipe.file
    new[recipe.path.name] = new_recipe
    return Refresh(old=old, new=new, patches=patches, notes=notes, list_name=recipe.path.name)


def for_new_recipe(covering: Covering, base: Tree, *, folder_in_recipe: str) -> tuple[Refresh, str]:
    """Return the files of a new folder of patches, and the list to paste into a meta.yaml."""
    paths = _Paths([], default_folder="")
    new, new_rows, notes = _as_recipe_files(_recipe_patches(covering, base), paths, old={})
    listed_rows = []
    for row in new_rows:
        if row.path:
            row = replace(row, path=posixpath.join(folder_in_recipe, row.path))
        listed_rows.append(row)
    lines = ["    patches:", *selectors.write(listed_rows, indent=_SNIPPET_INDENT)]
    snippet = "".join(f"{line}\n" for line in lines)
    return Refresh(old={}, new=new, patches=list(new), notes=notes), snippet


def _as_recipe_files(
    recipe_patches: Sequence[_RecipePatch], paths: _Paths, old: Mapping[str, File]
) -> tuple[dict[str, File], list[Row], list[str]]:
    """Return the patch files by path, the rows that list them, and notes on them."""
    files: dict[str, File] = {}
    new_rows = []
    notes = []
    for recipe_patch in recipe_patches:
        entry = recipe_patch.entry
        path = paths.row_for(recipe_patch.name, entry).path
        file, serves_all = _choose_file(recipe_patch, old.get(path))
        if files.get(path, file) != file:  # it was listed twice, and must differ now
            path = paths.beside(path)
        files[path] = file
        if not serves_all:
            notes.append(
                f"{path} may not apply with some names: "
                "the lines around it depend on a conditional patch"
            )
        when = entry.when if entry else None
        new_rows += recipe_patch.comments.around(path, when=str(when or ""))
    return files, new_rows, notes


def _choose_file(recipe_patch: _RecipePatch, old_file: File | None) -> tuple[File, bool]:
    """Choose the text that serves the most plans, and tell whether it serves them all.

    Among equals, that is the one in the folder, then the set's own, and then one written afresh.
    """
    uses = recipe_patch.uses
    if not uses and recipe_patch.own_file:  # no plan has it, so it goes back as it came
        return recipe_patch.own_file, True
    texts = [old_file, recipe_patch.own_file, *(use.as_file() for use in uses)]
    best_file = uses[0].as_file()
    best_count = 0
    for file in filter(None, texts):
        # conda finds the strip level by itself.
        count = sum(use.is_served_by(file, strip=None) for use in uses)
        if count > best_count:
            best_file, best_count = file, count
        if count == len(uses):
            break
    return best_file, best_count == len(uses)


def refuse_strangers(folder: Path, refresh: Refresh) -> None:
    """Refuse to write over a file that the old export did not list."""
    new_paths = refresh.new.keys() - refresh.old.keys()
    strangers = []
    for path, present in _read(folder, sorted(new_paths)).items():
        if present.data != refresh.new[path].data:
            strangers.append(path)
    if strangers:
        raise Refused(
            f"{folder} has other files by these names, which its list does not name",
            problems=strangers,
            hint="Move them away. Nothing was written.",
        )
