"""Getting a commit's files into a clone that was made without them (`--filter=blob:none`)."""

from pathlib import Path

from tfpatch.ground.system import git, progress
from tfpatch.ground.system.errors import EnvironmentFault

# This is the command with which git itself fetches missing objects. It changes no ref.
_FETCH_BY_ID = (
    "-c",
    "fetch.negotiationAlgorithm=noop",
    "fetch",
    "--no-tags",
    "--no-write-fetch-head",
    "--no-auto-gc",
    "--recurse-submodules=no",
    "--filter=blob:none",
    "--stdin",
)


def fill(repository: Path, commit: str) -> None:
    """Fetch what a partial clone lacks of one commit, as `git checkout` would.

    Left to itself, git would fetch each file as it is read, one connection at a time, and would
    fetch none for another repository that borrows from this one.
    """
    remote = _promisor(repository)
    if not remote:
        return
    with progress.step(f"fetching the files of {commit[:12]} that {repository} lacks"):
        requested: set[str] = set()
        # A clone without trees shows its missing files only once it has the trees.
        while True:
            wanted = _missing_objects(repository, commit) - requested
            if not wanted:
                return
            _fetch(repository, remote, wanted)
            requested |= wanted


def _promisor(repository: Path) -> str | None:
    """Name the remote that has promised to supply what the clone lacks, if it is a partial one."""
    for setting in git.line(repository, "config", "--list").splitlines():
        key, _, value = setting.partition("=")
        if key == "extensions.partialclone":  # as older versions of git record it
            return value
        if key.startswith("remote.") and key.endswith(".promisor") and value == "true":
            return key.removeprefix("remote.").removesuffix(".promisor")
    return None


def _missing_objects(repository: Path, commit: str) -> set[str]:
    listing = git.line(repository, "rev-list", "--objects", "--no-walk", "--missing=print", commit)
    object_ids = set()
    for row in listing.splitlines():
        if row.startswith("?"):
            object_ids.add(row.removeprefix("?"))
    return object_ids


def _fetch(repository: Path, remote: str, object_ids: set[str]) -> None:
    request = "\n".join(object_ids) + "\n"
    try:
        git.run(repository, *_FETCH_BY_ID, remote, stdin=request.encode())
    except git.GitFailed:
        # git's message can hold the remote's address, with a login in it.
        raise EnvironmentFault(
            f"{repository} is a partial clone, and cannot get its files from {remote}",
            hint=f"See whether `git fetch {remote}` works there.",
        ) from None
