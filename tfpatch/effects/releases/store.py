"""Releases in the cache: one shared repository of shallow fetches, and a worktree for each.

A tag is fetched once, and is refused if it is not at its pinned commit. No message shows the login
in a repository's address. Work that was interrupted is done again, since an entry counts only once
it has a file named "complete".
"""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tfpatch.effects.releases import partial_clones
from tfpatch.effects.releases.pins import Pin
from tfpatch.ground.system import cache, git, progress
from tfpatch.ground.system.errors import EnvironmentFault, Refused
from tfpatch.ground.system.say import Say

_COMPLETE = "complete"
# A release is checked out as upstream has it, whatever the user's config says.
_CHECKOUT_CONFIG = {
    "core.autocrlf": "false",
    "core.eol": "lf",
    "core.hooksPath": os.devnull,
    "core.sparseCheckout": "false",
}
# git's housekeeping would run in the background, outside of the cache's lock.
_NO_HOUSEKEEPING = {"gc.auto": "0", "maintenance.auto": "false"}
_LEFT_BY_A_KILLED_GIT = ("shallow.lock", "refs/tfpatch/**/*.lock", "objects/pack/tmp_*")
_ADDRESS = r"""
    (?P<scheme> \b (?!file) \w+:// )
    (?: \S*@ )?           # a login
    (?P<place> [^\s?]* )
    (?: \? [^\s']* )?     # a query, which can hold a token
"""


class CheckedOut(NamedTuple):
    """A release's worktree in the cache."""

    root: Path
    commit: str


def without_credentials(text: str) -> str:
    """Return a text without the login and the query of any address in it."""
    return re.sub(_ADDRESS, r"\g<scheme>\g<place>", text, flags=re.VERBOSE)


def folder() -> Path:
    """Return the shared repository, which may not exist yet."""
    return cache.folder("releases", "objects") / "repository.git"


def remembered(pin: Pin, repository: str) -> str | None:
    """Return the commit that the tag had when it was fetched from there, if it has been."""
    shared = folder()
    if not (shared.parent / _COMPLETE).exists():
        return None
    return git.resolve_commit(shared, _tag_reference(pin, repository))


def require_pinned(pin: Pin, pinned: str | None, actual: str, repository: str) -> None:
    """Refuse a tag whose actual commit is not the pinned one."""
    if pinned and pinned != actual:
        address = without_credentials(repository)
        raise Refused(
            f"the tag {pin.tag} of {address} is at {actual}, and its pin is {pinned}",
            hint="Find out why it moved. If that is in order, put the new commit into the pins "
            "file.",
        )


def pinned_commit(pin: Pin, repository: str, say: Say) -> str:
    """Return a pin's commit, and fetch it unless the cache has it. It then needs no network."""
    with _shared_repository(say) as shared:
        commit = remembered(pin, repository)
        if commit and pin.commit in (None, commit):
            return commit
        commit = _fetch(shared, repository, f"refs/tags/{pin.tag}", say)
        require_pinned(pin, pinned=pin.commit, actual=commit, repository=repository)
        git.run(shared, "update-ref", _tag_reference(pin, repository), commit)
        return commit


def latest_commit(name: str, repository: str, say: Say) -> str:
    """Fetch a branch, a tag or a commit's id anew, and return its commit."""
    with _shared_repository(say) as shared:
        commit = _fetch(shared, repository, name, say)
        # With a ref, the next fetch brings only what has changed since.
        reference = f"{_references_of(repository)}/revisions/{cache.key(name)}"
        git.run(shared, "update-ref", reference, commit)
        return commit


def verify(commits: Mapping[str, str | None], repository: str) -> None:
    """Ask the repository whether it has each tag, at the commit that is given for it."""
    address = without_credentials(repository)
    try:
        with progress.step(f"asking {address} for its tags"):
            actual = git.remote_tags(cache.folder(), repository)
    except git.GitFailed as error:
        cause = error.problems[0].text if error.problems else ""
        raise EnvironmentFault(f"cannot reach {address}: {without_credentials(cause)}") from None

    moved = []
    missing = []
    for tag, pinned in commits.items():
        if tag not in actual:
            missing.append(tag)
        elif pinned and pinned != actual[tag]:
            moved.append(f"{tag} is at {actual[tag]}, and its pin is {pinned}")
    if moved:
        raise Refused(f"tags of {address} have moved", problems=moved)
    if missing:
        raise EnvironmentFault(f"{address} has no tag {', '.join(sorted(missing))}")


def checkout(pin: Pin, repository: str, say: Say) -> CheckedOut:
    """Return a release's worktree. One that exists is left as it is, with what was done in it."""
    commit = pinned_commit(pin, repository, say)
    entry_name = f"{pin.tag.replace('/', '-')}-{commit[:12]}"
    with cache.reserved(say, "releases", entry_name) as entry:
        root = entry / "tensorflow"
        complete = entry / _COMPLETE
        if not (complete.exists() and root.is_dir()):
            complete.unlink(missing_ok=True)
            say(f"checking out {pin.tag} into {root}")
            _add_worktree(root, commit, say)
            complete.touch()
        return CheckedOut(root=root, commit=commit)


def _add_worktree(root: Path, commit: str, say: Say) -> None:
    with _shared_repository(say) as shared:
        shutil.rmtree(root, ignore_errors=True)
        # --force twice takes over the record of a worktree that was interrupted.
        options = ["--force", "--force", "--no-checkout", "--detach"]
        git.run(shared, "worktree", "add", *options, str(root), commit)
    # The slow part runs without the lock, so that other releases can be fetched meanwhile.
    git.with_progress(root, "checkout", "--force", "--progress", commit)


@contextmanager
def scratch_tree(repository: Path, commit: str, name: str, say: Say) -> Iterator[Path]:
    """Yield a clean checkout of a commit, which only the matrix uses.

    It borrows the repository's objects, and writes nothing there. Its place depends on `name` and
    not on the commit, so Bazel's outputs serve the next run of the same branch.
    """
    with cache.reserved(say, "matrix", cache.key(repository, name)) as entry:
        root = entry / "tensorflow"
        _borrow_from(repository, commit, root=root)
        say(f"checking out {name} into {root}")
        git.with_progress(root, "checkout", "--force", "--progress", "--detach", commit)
        # Remove what the last run left: its files, and its state of applied sets.
        git.run(root, "clean", "-fdqx")
        shutil.rmtree(root / ".git/tfpatch", ignore_errors=True)
        # TensorFlow may be a subfolder of the repository.
        yield root / git.line(repository, "rev-parse", "--show-prefix")


def _borrow_from(repository: Path, commit: str, *, root: Path) -> None:
    """Make `root` a repository that reads one commit from another's objects."""
    root.mkdir(exist_ok=True)
    object_format = git.line(repository, "rev-parse", "--show-object-format")
    git.run(root, "init", "--quiet", "--template=", f"--object-format={object_format}")
    objects = repository / git.line(repository, "rev-parse", "--git-path", "objects")
    (root / ".git/objects/info/alternates").write_text(f"{objects.resolve()}\n")
    (root / ".git/shallow").write_text(f"{commit}\n")  # the other may lack its parents
    (root / ".git/index.lock").unlink(missing_ok=True)  # left by a git that was killed
    _configure(root, _CHECKOUT_CONFIG)


@contextmanager
def _shared_repository(say: Say) -> Iterator[Path]:
    """Yield the shared repository, ready for use and locked."""
    with cache.reserved(say, "releases", "objects") as entry:
        shared = folder()
        if not (entry / _COMPLETE).exists():
            shutil.rmtree(shared, ignore_errors=True)
            options = ["--quiet", "--bare", "--template=", "--object-format=sha1"]
            git.run(entry, "init", *options, shared.name)
            _configure(shared, _CHECKOUT_CONFIG | _NO_HOUSEKEEPING)
            (entry / _COMPLETE).touch()
        for pattern in _LEFT_BY_A_KILLED_GIT:
            for path in shared.glob(pattern):
                path.unlink()
        yield shared


def _configure(repository: Path, settings: Mapping[str, str]) -> None:
    for key, value in settings.items():
        git.run(repository, "config", key, value)


def _references_of(repository: str) -> str:
    """Return the folder of refs for one repository. Two forks may use one tag for two commits."""
    return f"refs/tfpatch/{cache.key(without_credentials(repository))}"


def _tag_reference(pin: Pin, repository: str) -> str:
    return f"{_references_of(repository)}/tags/{pin.tag}"


def _fetch(shared: Path, repository: str, name: str, say: Say) -> str:
    """Fetch one revision, with no history, into the shared repository. Return its commit."""
    address = without_credentials(repository)
    say(f"fetching {name.removeprefix('refs/tags/')} from {address}")
    local = Path(repository)
    if local.is_dir():
        local_commit = git.resolve_commit(local, name)
        if local_commit:
            partial_clones.fill(local, local_commit)
    options = ["--progress", "--depth=1", "--no-tags"]
    try:
        git.with_progress(shared, "fetch", *options, "--", repository, name)
    except git.GitFailed as error:
        cause = _cause_of_failed_fetch(error, repository)
        raise EnvironmentFault(f"cannot fetch {name} from {address}: {cause}") from None
    commit = git.line(shared, "rev-parse", "--verify", "FETCH_HEAD^{commit}")
    (shared / "FETCH_HEAD").unlink()  # it holds the address
    return commit


def _cause_of_failed_fetch(error: git.GitFailed, repository: str) -> str:
    """Pick the telling line from git's messages, without credentials."""
    login = repository.partition("://")[2].rpartition("@")[0]
    if "/" in login:
        # git has taken part of the login for the host, and its message would show that part.
        return "a / in a password must be written as %2F"
    messages = [problem.text for problem in error.problems]
    cause = messages[0] if messages else "git failed"
    for message in messages:
        if message.startswith(("fatal: ", "ssh: ")):
            cause = message.partition(": ")[2]
            break
    return re.sub(r"^unable to access '.*?': ", "", without_credentials(cause))
