"""Finding the commit that broke a set. It reads git objects, and touches no checkout."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfpatch.actions.boundary import WrongUsage
from tfpatch.actions.matrix import steps
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.set_choice import SetChoice
from tfpatch.ground.system import git, progress
from tfpatch.ground.system.errors import BadInput, Refused
from tfpatch.model.layout.root import find_root
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.revision import RevisionTree


@dataclass(frozen=True, kw_only=True)
class Culprit:
    """The first commit on which the sets fail the check."""

    commit: str
    subject: str
    cause: str  # the check's errors there
    checked: int  # how many commits were checked to find it


def bisect_sets(
    tree: Path | None, choice: SetChoice, *, good: str, bad: str, reporter: Reporter
) -> Culprit:
    """Find the first commit between `good` and `bad` on which the sets fail the check."""
    if choice.is_empty:
        raise WrongUsage("Name a set, or give --mode.")
    sets = choice.all_sets(reporter)
    repository = find_root(tree, or_repository=True)

    with progress.step("bisecting"), History(repository) as history:
        search = _Search(repository=repository, history=history, sets=sets, reporter=reporter)
        return search.find_culprit(good=good, bad=bad)


class _Search:
    """One bisection, which checks each commit at most once."""

    def __init__(
        self, *, repository: Path, history: History, sets: Sequence[PatchSet], reporter: Reporter
    ) -> None:
        self._repository = repository
        self._sets = sets
        self._reporter = reporter
        self._history = history
        self._errors_by_commit: dict[str, str] = {}  # empty where the sets pass

    def find_culprit(self, *, good: str, bad: str) -> Culprit:
        good_commit = self._resolve(good)
        bad_commit = self._resolve(bad)
        if self._fails(good_commit):
            errors = self._errors_by_commit[good_commit].splitlines()
            raise Refused(f"the sets fail on {good} too", problems=errors)
        if not self._fails(bad_commit):
            raise Refused(f"the sets pass on {bad}")

        # A release's tag is on a branch, so the search starts where that left the main line.
        fork = self._fork_point(good_commit, bad_commit)
        if self._fails(fork):
            raise Refused(
                f"the sets also fail on {fork[:12]}, where {good} and {bad} part: "
                "what they need came after it"
            )

        commit = self._first_failure(passing=fork, failing=bad_commit)
        return Culprit(
            commit=commit,
            subject=git.commit(self._repository, commit).subject,
            cause=self._errors_by_commit[commit],
            checked=len(self._errors_by_commit),
        )

    def _first_failure(self, *, passing: str, failing: str) -> str:
        """Search the main line, and go on into each merged branch that brought the failure."""
        while True:
            commit = self._first_failure_on_main_line(passing=passing, failing=failing)
            parents = git.commit(self._repository, commit).parents
            if len(parents) < 2:
                return commit

            main_line, branch = parents[:2]
            if not self._fails(branch):
                # Both sides pass, so the merge itself broke the sets.
                return commit
            fork = self._fork_point(main_line, branch)
            if self._fails(fork):
                # The branch started from a failure, so there is no good commit in it to go by.
                return commit
            passing, failing = fork, branch

    def _first_failure_on_main_line(self, *, passing: str, failing: str) -> str:
        """Halve the line of first parents that leads from one commit to the other."""
        main_line = git.commits(self._repository, failing, after=passing, first_parent=True)
        commits = [commit.id for commit in main_line]

        last_pass = -1  # `passing` itself, which comes just before the list
        first_failure = len(commits) - 1
        while first_failure - last_pass > 1:
            middle = (last_pass + first_failure) // 2
            if self._fails(commits[middle]):
                first_failure = middle
            else:
                last_pass = middle
        return commits[first_failure]

    def _fails(self, commit: str) -> bool:
        if commit not in self._errors_by_commit:
            with RevisionTree(self._repository, commit) as tree:
                errors = steps.CheckStep(tree, self._history).attempt(self._sets).failure
            self._errors_by_commit[commit] = errors
            verdict = "fails" if errors else "passes"
            self._reporter.say(f"{commit[:12]} {verdict}")
        return bool(self._errors_by_commit[commit])

    def _resolve(self, name: str) -> str:
        commit = git.resolve_commit(self._repository, name)
        if not commit:
            raise BadInput(f"the repository at {self._repository} has no revision {name!r}")
        return commit

    def _fork_point(self, one: str, other: str) -> str:
        fork = git.merge_base(self._repository, one, other)
        if not fork:
            raise BadInput(
                f"{one[:12]} and {other[:12]} share no history in {self._repository}",
                hint="A shallow clone needs `git fetch --unshallow`.",
            )
        return fork
