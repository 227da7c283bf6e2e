"""Releases in the cache: one shared repository of shallow fetches, and a worktree for each release."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from tfpatch.effects.releases import partial_clones
from tfpatch.effects.releases.pins import Pin
from tfpatch.ground.system import cache, git, progress
from tfpatch.ground.system.errors import EnvironmentFault, Refused

# A release is checked out as upstream has it, whatever the user's config says.
_CONFIG = {
    "core.autocrlf": "false",
    "core.eol": "lf",
    "core.hooksPath": os.devnull,
    "core.sparseCheckout": "false",
}


def shown(repository: str) -> str:
    """Without credentials."""
    return re.sub(r"(\b(?!file)\w+://)(?:\S*@)?([^\s?]*)(?:\?[^\s']*)?", r"\1\2", repository)


def folder() -> Path:
    return cache.folder("releases", "objects") / "repository.git"


@contextmanager
def _shared(say: cache.Say) -> Iterator[Path]:
    with cache.reserved(say, "releases", "objects") as place:
        repository = folder()
        if not (place / "complete").exists():
            shutil.rmtree(repository, ignore_errors=True)
            git.run(
                place,
                "init",
                "--quiet",
                "--bare",
                "--template=",
                "--object-format=sha1",
                repository.name,
            )
            for key, value in {**_CONFIG, "gc.auto": "0", "maintenance.auto": "false"}.items():
                git.run(repository, "config", key, value)
            (place / "complete").touch()
        for left in (
            "shallow.lock",
            "refs/tfpatch/**/*.lock",
            "objects/pack/tmp_*",
        ):  # by a git that was killed
            for path in repository.glob(left):
                path.unlink()
        yield repository


def _reference(repository: str, kind: str, name: str) -> str:
    return f"refs/tfpatch/{cache.key(shown(repository))}/{kind}/{name}"


def remembered(pin: Pin, repository: str) -> str | None:
    """The commit that the tag had when it was first fetched from there."""
    is_ready = (folder().parent / "complete").exists()
    return (
        git.resolve(folder(), _reference(repository, "tags", pin.tag) + "^{commit}")
        if is_ready
        else None
    )


def require_pinned(pin: Pin, pinned: str | None, found: str, repository: str) -> None:
    if pinned and pinned != found:
        raise Refused(
            f"the tag {pin.tag} of {shown(repository)} is at {found}, and its pin is {pinned}",
            hint="Find out why it moved. If that is in order, put the new commit into the pins file.",
        )


def _fetch(shared: Path, repository: str, name: str, say: cache.Say) -> str:
    say(f"fetching {name.removeprefix('refs/tags/')} from {shown(repository)}")
    if Path(repository).is_dir() and (
        commit := git.resolve(Path(repository), f"{name}^{{commit}}")
    ):
        partial_clones.fill(Path(repository), commit)
    try:
        git.with_progress(
            shared, "fetch", "--progress", "--depth=1", "--no-tags", "--", repository, name
        )
    except git.GitFailed as error:
        causes = [
            line.partition(": ")[2]
            for line in error.problems
            if line.startswith(("fatal: ", "ssh: "))
        ]
        cause = re.sub(
            r"^unable to access '.*?': ", "", shown([*causes, *error.problems, "git failed"][0])
        )
        if (
            "/" in repository.partition("://")[2].rpartition("@")[0]
        ):  # git has taken part of the login for the host
            cause = "a / in a password must be written as %2F"
        raise EnvironmentFault(f"cannot fetch {name} from {shown(repository)}: {cause}") from None
    commit = git.line(shared, "rev-parse", "--verify", "FETCH_HEAD^{commit}")
    (shared / "FETCH_HEAD").unlink()
    return commit


def pinned_commit(pin: Pin, repository: str, say: cache.Say) -> str:
    """Fetched unless the cache has it, so a release that was got once needs no network."""
    with _shared(say) as shared:
        commit = remembered(pin, repository)
        if not commit or pin.commit not in (None, commit):
            commit = _fetch(shared, repository, f"refs/tags/{pin.tag}", say)
            require_pinned(pin, pin.commit, commit, repository)
            git.run(shared, "update-ref", _reference(repository, "tags", pin.tag), commit)
        return commit


def latest_commit(name: str, repository: str, say: cache.Say) -> str:
    """Of a branch, a tag or a commit's id, fetched anew."""
    with _shared(say) as shared:
        commit = _fetch(shared, repository, name, say)
        git.run(shared, "update-ref", _reference(repository, "revisions", cache.key(name)), commit)
        return commit


def verify(commits: Mapping[str, str | None], repository: str) -> None:
    """Asks whether each tag is still at its commit."""
    try:
        with progress.step(f"asking {shown(repository)} for its tags"):
            listing = git.line(cache.folder(), "ls-remote", "--tags", "--", repository)
    except git.GitFailed as error:
        raise EnvironmentFault(
            f"cannot reach {shown(repository)}: {shown(' '.join(error.problems[:1]))}"
        ) from None
    # An annotated tag's commit is on the line after the tag's own.
    rows = (line.split("\t") for line in listing.splitlines())
    now = {name.removeprefix("refs/tags/").removesuffix("^{}"): commit for commit, name in rows}
    if moved := [
        f"{tag} is at {now[tag]}, and its pin is {c}"
        for tag, c in commits.items()
        if c and now.get(tag, c) != c
    ]:
        raise Refused(f"tags of {shown(repository)} have moved", problems=moved)
    if missing := sorted(commits.keys() - now.keys()):
        raise EnvironmentFault(f"{shown(repository)} has no tag {', '.join(missing)}")


def checkout(pin: Pin, repository: str, say: cache.Say) -> tuple[Path, str]:
    """The release's worktree and commit. One that is there is left as it is, with whatever was done in it."""
    commit = pinned_commit(pin, repository, say)
    with cache.reserved(say, "releases", f"{pin.tag.replace('/', '-')}-{commit[:12]}") as place:
        root = place / "tensorflow"
        if not ((place / "complete").exists() and root.is_dir()):
            (place / "complete").unlink(missing_ok=True)
            say(f"checking out {pin.tag} into {root}")
            with _shared(say) as shared:
                shutil.rmtree(root, ignore_errors=True)
                # --force twice takes over the record of one that was interrupted.
                git.run(
                    shared,
                    "worktree",
                    "add",
                    "--force",
                    "--force",
                    "--no-checkout",
                    "--detach",
                    str(root),
                    commit,
                )
            git.with_progress(root, "checkout", "--force", "--progress", commit)
            (place / "complete").touch()
        return root, commit


@contextmanager
def scratch_tree(repository: Path, commit: str, name: str, say: cache.Say) -> Iterator[Path]:
    """A tree that only the matrix uses. It borrows the repository's objects, and writes nothing there."""
    with cache.reserved(say, "matrix", cache.key(repository, name)) as place:
        root = place / "tensorflow"
        root.mkdir(exist_ok=True)
        object_format = git.line(repository, "rev-parse", "--show-object-format")
        git.run(root, "init", "--quiet", "--template=", f"--object-format={object_format}")
        objects = (
            repository / git.line(repository, "rev-parse", "--git-path", "objects")
        ).resolve()
        (root / ".git/objects/info/alternates").write_text(f"{objects}\n")
        (root / ".git/shallow").write_text(f"{commit}\n")
        (root / ".git/index.lock").unlink(missing_ok=True)
        for key, value in _CONFIG.items():
            git.run(root, "config", key, value)
        prefix = git.line(repository, "rev-parse", "--show-prefix")
        say(f"checking out {name} into {root}")
        git.with_progress(root, "checkout", "--force", "--progress", "--detach", commit)
        git.run(root, "clean", "-fdqx")
        shutil.rmtree(root / ".git/tfpatch", ignore_errors=True)
        yield root / prefix
