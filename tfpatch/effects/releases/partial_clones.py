"""Getting a commit's files into a clone that was made without them (`--filter=blob:none`)."""

from pathlib import Path

from tfpatch.ground.system import git, progress
from tfpatch.ground.system.errors import EnvironmentFault


def fill(repository: Path, commit: str) -> None:
    """Fetch what a partial clone lacks of one commit, as `git checkout` would.

    Left to itself, git would fetch each file as it is read, one connection at a time, and would
    fetch none for another repository that borrows from this one.
    """
    remote = _promisor(repository)
    if not remote:
        return
    with progress.step(f"fetching the files of {commit[:12]} that {repository} lacks"):
        asked: set[str] = set()
        # A clone without trees shows its missing files only once it has those.
        while missing := _missing(repository, commit) - asked:
            asked |= missing
            _fetch(repository, remote, missing)


def _promisor(repository: Path) -> str | None:
    """Name the remote that has promised to supply what the clone lacks."""
    for setting in git.line(repository, "config", "--list").splitlines():
        key, _, value = setting.partition("=")
        if key == "extensions.partialclone":
            return value
        if key.startswith("remote.") and key.endswith(".promisor") and value == "true":
            return key.removeprefix("remote.").removesuffix(".promisor")
    return None


def _missing(repository: Path, commit: str) -> set[str]:
    listing = git.line(repository, "rev-list", "--objects", "--no-walk", "--missing=print", commit)
    return {line[1:] for line in listing.splitlines() if line.startswith("?")}


def _fetch(repository: Path, remote: str, object_ids: set[str]) -> None:
    try:
        git.run(
            repository,
            *("-c", "fetch.negotiationAlgorithm=noop"),
            *("fetch", remote, "--no-tags", "--no-write-fetch-head", "--no-auto-gc"),
            *("--recurse-submodules=no", "--filter=blob:none", "--stdin"),
            stdin="\n".join([*object_ids, ""]).encode(),
        )
    except git.GitFailed:
        # git's message can hold the remote's address, with a login in it.
        raise EnvironmentFault(
            f"{repository} is a partial clone, and cannot get its files from {remote}",
            hint=f"See whether `git fetch {remote}` works there.",
        ) from None
