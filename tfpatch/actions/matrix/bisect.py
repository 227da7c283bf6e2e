"""Finding the commit that broke a set, by checking git objects with no checkout."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfpatch.actions.matrix import steps
from tfpatch.ground.system import git, progress
from tfpatch.ground.system.cache import Say
from tfpatch.ground.system.errors import BadInput, Refused
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.revision import RevisionTree


@dataclass(frozen=True)
class Culprit:
    commit: str
    subject: str
    cause: str
    checked: int


@progress.step("bisecting")
def find(sets: Sequence[PatchSet], repository: Path, good: str, bad: str, say: Say) -> Culprit:
    history = History(repository)
    failures: dict[str, str] = {}

    def fails(commit: str) -> str:
        if commit not in failures:
            failures[commit] = steps.checking(RevisionTree(repository, commit), history)(
                sets
            ).failure
            say(f"{commit[:12]} {'fails' if failures[commit] else 'passes'}")
        return failures[commit]

    start, end = (_commit(repository, name) for name in (good, bad))
    if fails(start):
        raise Refused(f"the sets fail on {good} too", problems=fails(start).splitlines())
    if not fails(end):
        raise Refused(f"the sets pass on {bad}")
    # A release's tag is on a branch, so the search starts where that left the main line.
    if fails(start := _fork(repository, start, end)):
        raise Refused(
            f"the sets also fail on {start[:12]}, where {good} and {bad} part: what they need came after it"
        )
    while True:
        line = git.line(
            repository, "rev-list", "--first-parent", "--reverse", end, f"^{start}"
        ).split()
        low, high = -1, len(line) - 1
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if fails(line[middle]) else (middle, high)
        culprit = line[high]
        # Where that is a merge, the fault may lie in what it brought.
        parents = git.line(repository, "rev-parse", f"{culprit}^@").split()
        if (
            len(parents) < 2
            or not fails(parents[1])
            or fails(start := _fork(repository, *parents[:2]))
        ):
            break
        end = parents[1]
    subject = git.line(repository, "log", "-1", "--no-show-signature", "--format=%s", culprit)
    return Culprit(culprit, subject, failures[culprit], len(failures))


def _commit(repository: Path, name: str) -> str:
    commit = git.resolve(repository, f"{name}^{{commit}}")
    if not commit:
        raise BadInput(f"the repository at {repository} has no revision {name!r}")
    return commit


def _fork(repository: Path, one: str, other: str) -> str:
    try:
        return git.line(repository, "merge-base", one, other)
    except git.GitFailed:
        raise BadInput(
            f"{one[:12]} and {other[:12]} share no history in {repository}",
            hint="A shallow clone needs `git fetch --unshallow`.",
        ) from None
