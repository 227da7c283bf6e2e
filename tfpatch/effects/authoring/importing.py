"""Making a set from another tool's series of patches.

Each patch keeps its bytes, and so its author and message. Whatever in the source does not become a
patch is listed with the reason.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

from tfpatch.effects.authoring.lists import recipe, rows
from tfpatch.effects.authoring.lists.recipe import Recipe
from tfpatch.effects.authoring.lists.rows import Comments
from tfpatch.effects.authoring.set_files import free_name
from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.system.files import File
from tfpatch.ground.text.diff import mail
from tfpatch.model.sets import bare, manifest, unread_parts
from tfpatch.model.sets.folder import MANIFEST, is_litter, read_file
from tfpatch.model.sets.model import PatchSet

_MAILBOX_SUFFIXES = (".mbox", ".mbx")
_FUZZ_OF_CONDA = 2  # it runs GNU patch, with its default
_LONGEST_SLUG = 52  # as in the file names of `git format-patch`


@dataclass(frozen=True, kw_only=True)
class ImportedPatch:
    """One patch of a series."""

    name: str
    file: File
    strip: int | None = None  # where a quilt series gives it
    when: str = ""
    comments: Comments = field(default_factory=Comments)


@dataclass(kw_only=True)
class Series:
    """The patches of a source, in order."""

    patches: list[ImportedPatch] = field(default_factory=list)
    # Each file, mail or commit that gave no patch, with the reason.
    passed_over: dict[str, str] = field(default_factory=dict)
    # The revision that the first patch was made on, if the source tells.
    base: str | None = None
    fuzz: int = 0  # what the source's own tool allows, if the patches may rely on that
    is_ordered_by_name: bool = False  # for want of a list
    unread_recipe: Path | None = None  # one that lies beside the patches


def as_set(
    patches: list[ImportedPatch],
    *,
    name: str,
    base: str | None,
    fuzz: int,
    releases: str | None,
    folder: Path,
) -> PatchSet:
    """Make a set of these patches, for `folder`. Nothing is written."""
    contents: dict[str, File] = {}
    manifest_text = bare.manifest_text(name, "1.0.0", {"tensorflow": releases}, [])
    for patch in patches:
        source = _path_in_set(patch.name)
        # A recipe may list one file twice, under different conditions.
        if not patch.when or contents.get(source) != patch.file:
            source = free_name(source, taken=contents)
        contents[source] = patch.file
        values = {"source": source, "base": base, "strip": patch.strip, "fuzz": fuzz or None}
        manifest_text += "\n" + rows.table_text(values, when=patch.when, comments=patch.comments)

    contents[MANIFEST] = File(manifest_text.encode())
    patch_set = manifest.parse(contents, str(folder))
    unread_parts.refuse_damage(patch_set)
    return patch_set


def _path_in_set(name: str) -> str:
    """Keep a patch's name, unless that would mean something else in a set."""
    if name.startswith("files/"):  # it would be added to the tree
        return f"patches/{name}"
    return name.lstrip(".")  # a hidden file would be ignored


def from_path(path: Path) -> Series:
    """Read a quilt series, a conda recipe, a folder of patches, a mailbox or a single patch."""
    recipe_path = recipe.find(path)
    if path.is_dir() and (path / bare.SERIES).is_file():
        series = _from_quilt(path / bare.SERIES)
        series.unread_recipe = recipe_path
    elif path.is_dir():
        series = _from_folder(path)
        series.unread_recipe = recipe_path
        # A folder's own patches come first: it means the same with a recipe in it as without.
        if not series.patches and recipe_path and Recipe(recipe_path).has_list:
            series = _from_recipe(Recipe(recipe_path))
    elif recipe_path and not _is_series_file(path):
        series = _from_recipe(Recipe(recipe_path))
    elif _is_series_file(path):
        series = _from_quilt(path)
    else:
        series = _from_file(path)

    if not series.patches:
        reasons = [f"{name}: {reason}" for name, reason in series.passed_over.items()]
        raise BadInput(f"{path} holds no patch", problems=reasons)
    return series


def _is_series_file(path: Path) -> bool:
    """Tell whether a file is named like quilt's list, as `series` and `series.debian` are."""
    if path.suffix in bare.SUFFIXES or path.suffix in _MAILBOX_SUFFIXES:
        return False
    return path.name.startswith(bare.SERIES)


def _from_quilt(series_file: Path) -> Series:
    """Read the patches that a quilt series lists."""
    folder = series_file.parent
    series = Series()
    listed = [series_file.name]
    data = series_file.read_bytes()
    bare.series_entries(data, series_file)  # for its errors
    for row, comments in rows.with_comments(rows.read_series(data)):
        file = read_file(folder / row.path, folder.resolve())
        patch = ImportedPatch(name=row.path, file=file, strip=row.strip, comments=comments)
        series.patches.append(patch)
        listed.append(row.path)

    for name in _other_entries(folder, taken=listed):
        series.passed_over[name] = "the series does not list it"
    return series


def _from_recipe(conda_recipe: Recipe) -> Series:
    """Read the patches that a recipe lists, with their conditions and comments."""
    folder = conda_recipe.path.parent
    series = Series(base=conda_recipe.release_tag(), fuzz=_FUZZ_OF_CONDA)
    for row, comments in rows.with_comments(conda_recipe.rows()):
        if not (folder / row.path).is_file():
            raise BadInput(f"{conda_recipe.path} lists {row.path}, and there is no such file")
        file = read_file(folder / row.path, folder.resolve())
        patch = ImportedPatch(name=row.path, file=file, when=row.when, comments=comments)
        series.patches.append(patch)

    for line in conda_recipe.other_lists():
        series.passed_over[f"the patches on line {line}"] = "they are for another source"
    for name in _other_entries(folder, taken=[patch.name for patch in series.patches]):
        if name.endswith(bare.SUFFIXES):
            series.passed_over[name] = "the recipe does not list it for this source"
    return series


def _from_folder(folder: Path) -> Series:
    """Read a folder's patches, in the order of their names."""
    series = Series(is_ordered_by_name=True)
    for path in _entries(folder):
        if path.suffix.lower() not in bare.SUFFIXES:
            continue
        file = read_file(path, folder.resolve())
        if mail.is_cover_letter(file.data) and not mail.has_diff(file.data):
            series.passed_over[path.name] = "it is a cover letter"
        else:
            series.patches.append(ImportedPatch(name=path.name, file=file))

    patch_names = [patch.name for patch in series.patches]
    for name in _other_entries(folder, taken=patch_names):
        if name.endswith("/"):
            series.passed_over[name] = "it is a folder"
        elif name not in series.passed_over:
            series.passed_over[name] = "it is no .patch or .diff file"
    return series


def _from_file(path: Path) -> Series:
    """Read a mailbox, or else take the file as one patch."""
    file = read_file(path, path.resolve().parent)
    if series := from_mailbox(file.data, name=str(path)):
        return series
    return Series(patches=[ImportedPatch(name=path.name, file=file)])


def _entries(folder: Path) -> list[Path]:
    """List a folder without editors' litter, with `2.patch` before `10.patch`."""
    paths = [path for path in folder.iterdir() if not is_litter(path.name)]
    return sorted(paths, key=_natural_order)


def _natural_order(path: Path) -> list[str]:
    """Return a sort key in which all numbers have the same width."""
    key = []
    for part in re.split(r"(\d+)", path.name):
        if part.isdigit():
            part = part.zfill(12)
        key.append(part)
    return key


def _other_entries(folder: Path, *, taken: list[str]) -> list[str]:
    """List what a folder holds besides `taken`.

    A subfolder from which nothing was taken is listed as one entry, with a final slash.
    """
    others = []
    for path in _entries(folder):
        if path.name in taken:
            continue
        prefix = f"{path.name}/"
        taken_below = [name.removeprefix(prefix) for name in taken if name.startswith(prefix)]
        if taken_below:
            for name in _other_entries(path, taken=taken_below):
                others.append(prefix + name)
        elif path.is_dir():
            others.append(prefix)
        else:
            others.append(path.name)
    return others


def from_mailbox(mailbox: bytes, *, name: str) -> Series | None:
    """Make a patch of each mail that has a diff. Return None if the data is no mailbox."""
    messages = list(mail.messages(mailbox, name))
    if not messages or not mail.is_mail(messages[0].text):
        return None

    series = Series()
    for message in messages:
        if message.damage:
            raise BadInput(f"{name}:{message.first_line}: {message.damage[0]}")
        subject = _decoded_subject(message.text)
        title = f'the mail "{subject}" on line {message.first_line}'
        if message.notes:
            series.passed_over[f"part of {title}"] = "; ".join(message.notes)
        if _is_meant_as_a_patch(message.text):
            file_name = file_name_for(subject, number=len(series.patches) + 1)
            series.patches.append(ImportedPatch(name=file_name, file=File(message.text)))
        else:
            series.passed_over[title] = "it holds no diff"
    return series


def _decoded_subject(message: bytes) -> str:
    """Return a mail's subject, with words such as `=?UTF-8?q?...?=` decoded."""
    return mail.decoded(mail.subject(message))


def file_name_for(subject: str, *, number: int) -> str:
    """Name a patch file as `git format-patch` would."""
    slug = re.sub(r"[^A-Za-z0-9_.]+", "-", subject)
    slug = slug[:_LONGEST_SLUG].strip("-.")
    return f"{number:04}-{slug or 'patch'}.patch"


def _is_meant_as_a_patch(message: bytes) -> bool:
    """Tell whether a mail should hold a patch.

    A mail whose diff is damaged counts, so that reading it as a patch reports the damage.
    """
    is_reply = mail.subject(message).lower().startswith(b"re:")
    if is_reply or mail.is_cover_letter(message):
        # These often quote diffs, with a mark before each line. Only an unquoted diff counts.
        return bool(re.search(rb"^(diff --git|\+\+\+) ", message, re.MULTILINE))
    return mail.has_diff(message) or mail.files_counted(message) > 0
