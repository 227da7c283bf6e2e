"""Listing the entries of sets, and what becomes of each on a tree."""

import fnmatch
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfpatch.actions import planned_sets
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.set_choice import SetChoice
from tfpatch.ground.system.errors import BadInput, Misfit
from tfpatch.ground.text.diff import mail
from tfpatch.ground.text.diff.patchfile import Diff
from tfpatch.model.layout import versions
from tfpatch.model.layout.root import find_root
from tfpatch.model.sets import selection
from tfpatch.model.sets.model import Edit, Entry, NewFile, Op, Patch, PatchSet, XlaKernel
from tfpatch.model.tree.view import EmptyTree, parents
from tfpatch.plan.planning import patch_paths
from tfpatch.plan.planning.entry_fits import EntryFit


@dataclass(frozen=True, kw_only=True)
class ListedEntry:
    """One entry of a set."""

    entry: Entry
    kind: str  # its table in the manifest
    name: str  # a patch's file, an op's name, or the file that is added or edited
    subject: str = ""
    author: str = ""
    paths: tuple[str, ...] = ()  # the files that it names, or changes in the tree
    on_tree: EntryFit | None = None


@dataclass(frozen=True, kw_only=True)
class EntryListing:
    """The entries of the sets that were named."""

    folder: Path  # of the named sets
    sets: list[PatchSet]
    entries: Mapping[str, list[ListedEntry]]  # by the set's name
    release: str | None  # that of the tree, if there is one


def list_entries(
    tree: Path | None,
    choice: SetChoice,
    *,
    rev: str | None = None,
    touching: Sequence[str] = (),
    reporter: Reporter,
) -> EntryListing:
    """List the chosen sets' entries. They are tried on the tree, if one is given or is around.

    With `touching`, list only those that touch one of these files, folders or patterns.
    """
    sets = choice.named_sets(Reporter())
    fits_by_set: dict[str, list[EntryFit]] = {}
    release = None
    if tree or rev or _is_in_a_tree():
        with planned_sets.on_tree(tree, choice, rev=rev, reporter=reporter) as planning:
            release = versions.as_text(planning.release)
            fits_by_set = planning.fits(planning.sets)
        for patch_set in planning.sets:
            for note in selection.notes(patch_set):
                reporter.note(f"{patch_set.name}: {note}")
    else:
        choice.all_sets(reporter)  # for its notes, and its check of the names
        if touching and any(patch_set.ops or patch_set.xla_kernels for patch_set in sets):
            reporter.note("the files that an op's wiring touches are known only with a tree")

    entries = {}
    for patch_set in sets:
        if patch_set.name in fits_by_set:
            listed = [_listed(fit.entry, fit) for fit in fits_by_set[patch_set.name]]
        else:
            listed = [_listed(entry, None) for entry in patch_set.entries]
        if touching:
            listed = [entry for entry in listed if _touches(entry, touching)]
        entries[patch_set.name] = listed
    return EntryListing(folder=choice.library_folder(), sets=sets, entries=entries, release=release)


def _is_in_a_tree() -> bool:
    try:
        find_root(None)
    except BadInput:
        return False
    return True


def _listed(entry: Entry, fit: EntryFit | None) -> ListedEntry:
    paths = set(fit.paths if fit else ())
    subject = author = ""
    match entry:
        case Patch():
            kind, name = "patch", entry.source
            prose = entry.diffs[0].prose
            subject = _subject_of(prose)
            author = mail.decoded(mail.author(prose))
            for diff in entry.diffs:
                paths.update(_paths_named_in(diff, entry.strip))
        case NewFile() | Edit():
            kind = "edit" if isinstance(entry, Edit) else "file"
            name = entry.file
            paths.add(entry.file)
        case Op():
            kind, name = "op", entry.name
        case XlaKernel():
            kind, name = "xla_kernel", entry.op
    return ListedEntry(
        entry=entry,
        kind=kind,
        name=name,
        subject=subject,
        author=author,
        paths=tuple(sorted(paths)),
        on_tree=fit,
    )


def _subject_of(prose: bytes) -> str:
    """Return a mail's subject, or else the first line of the words above a diff."""
    if mail.is_mail(prose):
        return mail.decoded(mail.subject(prose))
    first_line, _, _ = mail.without_lines_of_tools(prose).partition(b"\n")
    return first_line.decode(errors="replace").lstrip("# ").strip()


def _paths_named_in(diff: Diff, strip: int | None) -> list[str]:
    """Return a diff's paths. Where only a tree could tell the strip level, they keep all parts."""
    names = []
    try:
        for _, old_path, new_path in patch_paths.resolve(diff, strip, tree=EmptyTree(), base=None):
            names += [old_path, new_path]
    except Misfit:
        for file_diff in diff.files:
            names += [file_diff.old_name, file_diff.new_name]
    return [name for name in names if name]


def _touches(listed: ListedEntry, patterns: Sequence[str]) -> bool:
    """Tell whether a pattern matches the end of one of an entry's paths, or of a folder above."""
    for path in listed.paths:
        for place in (path, *parents(path)):
            for pattern in patterns:
                pattern = pattern.removeprefix("./").strip("/")
                if fnmatch.fnmatchcase(f"/{place}", f"*/{pattern}"):
                    return True
    return False
