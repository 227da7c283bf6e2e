"""A set from another tool's series. Each patch keeps its bytes, and so its author and message."""

import email.policy
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tfpatch.effects.authoring.set_files import SetFiles
from tfpatch.ground.system import git, progress
from tfpatch.ground.system.errors import BadInput
from tfpatch.ground.system.files import File
from tfpatch.ground.text.diff import mail
from tfpatch.model.sets import bare, whole
from tfpatch.model.sets.folder import MANIFEST, is_litter, read_file
from tfpatch.model.sets.model import PatchSet


class Imported(NamedTuple):
    name: str
    file: File
    strip: int | None = None


@dataclass
class Series:
    patches: list[Imported] = field(default_factory=list)
    passed_over: dict[str, str] = field(
        default_factory=dict,
    )  # each file, mail or commit, with the reason
    base: str | None = None  # the revision that the first patch was made on, where the source tells


# Whatever the user's configuration says.
_PLAIN_MAILS = (
    *(
        "--stdout",
        "--binary",
        "--full-index",
        "--find-renames",
        "--relative",
        "--unified=3",
        "--no-numbered",
    ),
    *(
        "--no-signature",
        "--no-signoff",
        "--no-cover-letter",
        "--no-notes",
        "--no-base",
        "--no-attach",
        "--no-thread",
    ),
    *(
        "--no-ext-diff",
        "--no-textconv",
        "--no-color",
        "--no-from",
        "--src-prefix=a/",
        "--dst-prefix=b/",
    ),
    "--subject-prefix=PATCH",
)


def as_set(
    patches: list[Imported],
    name: str,
    base: str | None,
    releases: str | None,
    folder: Path,
) -> PatchSet:
    files = SetFiles({})
    entries: list[bare.Options] = []
    for wanted, file, strip in patches:
        source = files.free_name(
            wanted.lstrip(".") if not wanted.startswith("files/") else f"patches/{wanted}",
        )
        files.files[source] = file
        entries.append({"source": source, "base": base, "strip": strip})
    files.files[MANIFEST] = File(
        bare.manifest_text(name, "1.0.0", {"tensorflow": releases}, entries).encode(),
    )
    return whole.require(SetFiles(files.files).as_set(str(folder)))


def from_path(path: Path) -> Series:
    """Read a quilt series, a folder of patches in the order of their names, or a mailbox."""
    if path.is_dir() and (path / bare.SERIES).is_file():
        series = _from_quilt(path / bare.SERIES)
    elif path.is_dir():
        series = _from_folder(path)
    elif path.name.startswith(bare.SERIES) and path.suffix not in (*bare.SUFFIXES, ".mbox", ".mbx"):
        series = _from_quilt(path)
    else:
        file = read_file(path, path.resolve().parent)
        series = _from_mailbox(file.data, str(path)) or Series([Imported(path.name, file)])
    if not series.patches:
        reasons = [f"{name}: {reason}" for name, reason in series.passed_over.items()]
        raise BadInput(f"{path} holds no patch", problems=reasons)
    return series


def _from_quilt(series_file: Path) -> Series:
    folder = series_file.parent
    series = Series()
    for name, strip in bare.series_entries(series_file.read_bytes(), series_file):
        series.patches.append(Imported(name, read_file(folder / name, folder.resolve()), strip))
    listed = [series_file.name, *(patch.name for patch in series.patches)]
    for name in _others(folder, listed):
        series.passed_over[name] = "the series does not list it"
    return series


def _from_folder(folder: Path) -> Series:
    series = Series()
    for path in sorted(folder.iterdir(), key=_natural_order):
        if path.suffix.lower() not in bare.SUFFIXES or is_litter(path.name):
            continue
        file = read_file(path, folder.resolve())
        if mail.is_cover_letter(file.data) and not mail.has_diff(file.data):
            series.passed_over[path.name] = "it is a cover letter"
        else:
            series.patches.append(Imported(path.name, file))
    for name in _others(folder, [patch.name for patch in series.patches]):
        reason = "it is a folder" if name.endswith("/") else "it is no .patch or .diff file"
        series.passed_over.setdefault(name, reason)
    return series


def _others(folder: Path, taken: list[str]) -> list[str]:
    """The entries of a folder that were not taken.

    A subfolder from which nothing was taken counts as one.
    """
    others = []
    for path in sorted(folder.iterdir(), key=_natural_order):
        if path.name in taken or is_litter(path.name):
            continue
        prefix = f"{path.name}/"
        if taken_below := [name.removeprefix(prefix) for name in taken if name.startswith(prefix)]:
            others += [prefix + name for name in _others(path, taken_below)]
        else:
            others.append(prefix if path.is_dir() else path.name)
    return others


def _natural_order(path: Path) -> list[str]:
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", path.name)]


@progress.step("reading the commits")
def from_commits(root: Path, commits: str) -> Series:
    start, _, end = commits.partition("..")
    ids = [git.resolve(root, f"{name or 'HEAD'}^{{commit}}") for name in (start, end)]
    if None in ids:
        raise BadInput(f"{commits} is neither a path nor a range of commits in {root}")
    rows = git.line(root, "rev-list", "--parents", "--reverse", f"{ids[0]}..{ids[1]}").splitlines()
    if merges := [row.split()[0][:12] for row in rows if len(row.split()) > 2]:
        raise BadInput(
            f"{commits} holds the merge {merges[0]}, which a series cannot",
            hint="Rebase the branch first.",
        )
    series = _from_mailbox(
        git.run(root, "format-patch", *_PLAIN_MAILS, f"{ids[0]}..{ids[1]}"),
        commits,
    )
    if not series or not series.patches:
        raise BadInput(f"{commits} holds no change")
    # git writes no mail for a commit that changes nothing.
    changing = git.line(
        root,
        "rev-list",
        "--full-history",
        f"{ids[0]}..{ids[1]}",
        "--",
        ".",
    ).split()
    for commit in (row.split()[0] for row in rows):
        if commit not in changing:
            series.passed_over[f"the commit {commit[:12]}"] = "it changes nothing"
    series.base = git.stable_name(root, rows[0].split()[-1])
    return series


def _from_mailbox(mailbox: bytes, name: str) -> Series | None:
    """Make a patch of each mail that has a diff. None where the file is no mailbox."""
    messages = list(mail.messages(mailbox, name))
    if not messages or not mail.is_mail(messages[0].text):
        return None
    series = Series()
    for message in messages:
        if message.damage:
            raise BadInput(f"{name}:{message.first_line}: {message.damage[0]}")
        header = email.policy.default.header_fetch_parse(
            "Subject",
            mail.subject(message.text).decode(errors="replace"),
        )
        subject = str(header)
        title = f'the mail "{subject}" on line {message.first_line}'
        if message.notes:
            series.passed_over[f"part of {title}"] = "; ".join(message.notes)
        if _is_patch(message.text):
            slug = re.sub(r"[^A-Za-z0-9_.]+", "-", subject)[:52].strip("-.") or "patch"
            series.patches.append(
                Imported(f"{len(series.patches) + 1:04}-{slug}.patch", File(message.text)),
            )
        else:
            series.passed_over[title] = "it holds no diff"
    return series


def _is_patch(message: bytes) -> bool:
    """Whether a mail is meant as a patch.

    A damaged one counts, so that reading it names the damage.
    """
    if mail.is_cover_letter(message) or mail.subject(message).lower().startswith(b"re:"):
        # These quote diffs, with a mark before each line.
        return bool(re.search(rb"^(diff --git|\+\+\+) ", message, re.MULTILINE))
    return mail.has_diff(message) or mail.files_counted(message) > 0
