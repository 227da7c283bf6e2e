"""Making a set from another tool's series of patches.

Each patch keeps its bytes, and so its author and message. Whatever in the source does not become a
patch is listed with the reason.
"""

import email.policy
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tfpatch.effects.authoring.set_files import free_name
from tfpatch.ground.system import git, progress
from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.system.files import File
from tfpatch.ground.text.diff import mail
from tfpatch.model.sets import bare, manifest, unread_parts
from tfpatch.model.sets.folder import MANIFEST, is_litter, read_file
from tfpatch.model.sets.model import PatchSet

_MAILBOX_SUFFIXES = (".mbox", ".mbx")
_LONGEST_SLUG = 52  # as in the file names of `git format-patch`
_SHORT_ID_LENGTH = 12

# These give plain mails, whatever the user's git configuration says.
_FORMAT_PATCH_OPTIONS = (
    "--stdout",
    "--binary",
    "--full-index",
    "--find-renames",
    "--relative",
    "--unified=3",
    "--no-numbered",
    "--no-signature",
    "--no-signoff",
    "--no-cover-letter",
    "--no-notes",
    "--no-base",
    "--no-attach",
    "--no-thread",
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--no-from",
    "--src-prefix=a/",
    "--dst-prefix=b/",
    "--subject-prefix=PATCH",
)


class ImportedPatch(NamedTuple):
    """One patch of a series."""

    name: str
    file: File
    strip: int | None = None  # where a quilt series gives it


@dataclass(kw_only=True)
class Series:
    """The patches of a source, in order."""

    patches: list[ImportedPatch] = field(default_factory=list)
    # Each file, mail or commit that gave no patch, with the reason.
    passed_over: dict[str, str] = field(default_factory=dict)
    # The revision that the first patch was made on, if the source tells.
    base: str | None = None


def as_set(
    patches: list[ImportedPatch], name: str, base: str | None, releases: str | None, folder: Path
) -> PatchSet:
    """Make a set of these patches, for `folder`. Nothing is written."""
    contents: dict[str, File] = {}
    entries: list[bare.Options] = []
    for patch in patches:
        source = free_name(_path_in_set(patch.name), taken=contents)
        contents[source] = patch.file
        entries.append({"source": source, "base": base, "strip": patch.strip})

    manifest_text = bare.manifest_text(name, "1.0.0", {"tensorflow": releases}, entries)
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
    """Read a quilt series, a folder of patches, a mailbox or a single patch."""
    if path.is_dir() and (path / bare.SERIES).is_file():
        series = _from_quilt(path / bare.SERIES)
    elif path.is_dir():
        series = _from_folder(path)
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
    for entry in bare.series_entries(series_file.read_bytes(), series_file):
        file = read_file(folder / entry.source, folder.resolve())
        series.patches.append(ImportedPatch(entry.source, file, entry.strip))
        listed.append(entry.source)

    for name in _other_entries(folder, taken=listed):
        series.passed_over[name] = "the series does not list it"
    return series


def _from_folder(folder: Path) -> Series:
    """Read a folder's patches, in the order of their names."""
    series = Series()
    for path in _entries(folder):
        if path.suffix.lower() not in bare.SUFFIXES:
            continue
        file = read_file(path, folder.resolve())
        if mail.is_cover_letter(file.data) and not mail.has_diff(file.data):
            series.passed_over[path.name] = "it is a cover letter"
        else:
            series.patches.append(ImportedPatch(path.name, file))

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
    if series := _from_mailbox(file.data, name=str(path)):
        return series
    return Series(patches=[ImportedPatch(path.name, file)])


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


@progress.step("reading the commits")
def from_commits(root: Path, commit_range: str) -> Series:
    """Read a range of commits, such as `v2.16.1..my-fork`, as one patch for each."""
    start_name, _, end_name = commit_range.partition("..")
    start = git.resolve_commit(root, start_name or "HEAD")
    end = git.resolve_commit(root, end_name or "HEAD")
    if not start or not end:
        raise BadInput(f"{commit_range} is neither a path nor a range of commits in {root}")

    commits = git.commits(root, end, after=start)
    for commit in commits:
        if commit.is_merge:
            short_id = commit.id[:_SHORT_ID_LENGTH]
            raise BadInput(
                f"{commit_range} holds the merge {short_id}, which a series cannot",
                hint="Rebase the branch first.",
            )

    mailbox = git.run(root, "format-patch", *_FORMAT_PATCH_OPTIONS, f"{start}..{end}")
    series = _from_mailbox(mailbox, name=commit_range)
    if not series or not series.patches:
        raise BadInput(f"{commit_range} holds no change")

    # git writes no mail for a commit that changes nothing, so name those here.
    changing = {commit.id for commit in git.commits(root, end, after=start, touching=["."])}
    for commit in commits:
        if commit.id not in changing:
            series.passed_over[f"the commit {commit.id[:_SHORT_ID_LENGTH]}"] = "it changes nothing"

    # `start` may lie on another branch, so the first commit's parent is the true base.
    first = commits[0]
    base = first.parents[0] if first.parents else first.id
    series.base = git.stable_name(root, base)
    return series


def _from_mailbox(mailbox: bytes, *, name: str) -> Series | None:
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
            file_name = _file_name(subject, number=len(series.patches) + 1)
            series.patches.append(ImportedPatch(file_name, File(message.text)))
        else:
            series.passed_over[title] = "it holds no diff"
    return series


def _decoded_subject(message: bytes) -> str:
    """Return a mail's subject, with words such as `=?UTF-8?q?...?=` decoded."""
    encoded = mail.subject(message).decode(errors="replace")
    return str(email.policy.default.header_fetch_parse("Subject", encoded))


def _file_name(subject: str, *, number: int) -> str:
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
