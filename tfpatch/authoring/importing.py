"""A set from another tool's series. Each patch keeps its bytes, and so its author and message."""

import email.header
import re
from collections.abc import Iterator
from pathlib import Path

from tfpatch import git
from tfpatch.authoring.set_files import SetFiles
from tfpatch.edits import mail
from tfpatch.errors import BadInput
from tfpatch.plan import File
from tfpatch.sets import bare
from tfpatch.sets.folder import MANIFEST, read_file
from tfpatch.sets.model import PatchSet

Imported = tuple[str, File, int | None]  # a file's name, its contents and its strip level

# Whatever the user's configuration says.
_PLAIN_MAILS = (
    *("--stdout", "--binary", "--full-index", "--find-renames", "--relative", "--unified=3", "--no-numbered"),
    *("--no-signature", "--no-signoff", "--no-cover-letter", "--no-notes", "--no-base", "--no-attach", "--no-thread"),
    *("--no-ext-diff", "--no-textconv", "--no-color", "--no-from", "--src-prefix=a/", "--dst-prefix=b/"),
    "--subject-prefix=PATCH",
)


def as_set(patches: list[Imported], name: str, base: str | None, releases: str | None, folder: Path) -> PatchSet:
    files = SetFiles({})
    entries: list[bare.Options] = []
    for wanted, file, strip in patches:
        source = files.free_name(wanted.lstrip(".") if not wanted.startswith("files/") else f"patches/{wanted}")
        files.files[source] = file
        entries.append({"source": source, "base": base, "strip": strip})
    files.files[MANIFEST] = File(bare.manifest_text(name, "1.0.0", {"tensorflow": releases}, entries).encode())
    return SetFiles(files.files).as_set(str(folder))


def from_path(path: Path) -> list[Imported]:
    """A quilt series, a folder of patches in the order of their names, or a mailbox."""
    folder = path if path.is_dir() else path.parent
    series = path / bare.SERIES if path.is_dir() else path
    if series.is_file() and series.name.startswith(bare.SERIES) and series.suffix not in bare.SUFFIXES:
        entries = list(bare.series_entries(series.read_bytes(), series))
    elif path.is_dir():
        entries = [(p.name, None) for p in sorted(path.iterdir(), key=_natural_order) if p.suffix in bare.SUFFIXES]
    else:
        file = read_file(path, path.resolve().parent)
        is_mailbox = mail.is_mail(mail.as_written(file.data))
        return list(_mails(file.data)) if is_mailbox else [(path.name, file, None)]
    if not entries:
        raise BadInput(f"{path} holds no patch")
    return [(name, read_file(folder / name, folder.resolve()), strip) for name, strip in entries]


def _natural_order(path: Path) -> list[str]:
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", path.name)]


def from_commits(root: Path, commits: str) -> tuple[list[Imported], str]:
    """With the revision that the first one was made on."""
    start, _, end = commits.partition("..")
    ids = [git.resolve(root, f"{name or 'HEAD'}^{{commit}}") for name in (start, end)]
    if None in ids:
        raise BadInput(f"{commits} is neither a path nor a range of commits in {root}")
    rows = git.line(root, "rev-list", "--parents", "--reverse", f"{ids[0]}..{ids[1]}").splitlines()
    if merges := [row.split()[0][:12] for row in rows if len(row.split()) > 2]:
        raise BadInput(f"{commits} holds the merge {merges[0]}, which a series cannot", hint="Rebase the branch first.")
    patches = list(_mails(git.run(root, "format-patch", *_PLAIN_MAILS, f"{ids[0]}..{ids[1]}")))
    if not patches:
        raise BadInput(f"{commits} holds no change")
    return patches, git.stable_name(root, rows[0].split()[-1])


def _mails(mailbox: bytes) -> Iterator[Imported]:
    """A cover letter has no diff, and is left out."""
    messages = (
        m
        for m in mail.split(mail.as_written(mailbox))
        if re.search(rb"^(diff --git|\+\+\+) ", mail.decoded(m), re.MULTILINE)
    )
    for number, message in enumerate(messages, 1):
        parts = email.header.decode_header(mail.subject(message).decode(errors="replace"))
        subject = " ".join(part if isinstance(part, str) else part.decode(errors="replace") for part, _ in parts)
        slug = re.sub(r"[^A-Za-z0-9_.]+", "-", subject)[:52].strip("-.") or "patch"
        yield f"{number:04}-{slug}.patch", File(message), None
