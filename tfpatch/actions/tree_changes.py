"""The changes that a run on a tree tests: those of named sets, or all that a checkout has.

Reading them writes nothing to the tree.
"""

import contextlib
import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tfpatch.actions.reporter import Reporter
from tfpatch.actions.wording import count
from tfpatch.effects.checkout import access, baselines, remembered, requirements, status, unedited
from tfpatch.effects.checkout.state import Checkout
from tfpatch.effects.wheel.distance import Origin
from tfpatch.ground.system import git
from tfpatch.ground.system.errors import BadInput
from tfpatch.model.layout.root import MARKER
from tfpatch.model.ops import roles
from tfpatch.model.sets.conditions import Names
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree import view
from tfpatch.model.tree.history import History
from tfpatch.model.tree.revision import RevisionTree
from tfpatch.model.tree.view import Tree
from tfpatch.plan.planning.planner import plan_sets
from tfpatch.plan.run import left_out_ops, on_tree
from tfpatch.plan.run.planned_changes import PlannedChanges
from tfpatch.plan.set_plan import SetPlan, combine

# What editors, `patch` and merge tools leave beside a file. Emacs's `.#x.cc` looks like a source.
_LEFTOVER_STARTS = (".", "#")
_LEFTOVER_ENDINGS = ("~", ".orig", ".rej", ".swp", ".tmp")
# In a clone with no remote and no tag, all of history would count as the user's own.
_MOST_OWN_COMMITS = 100


@dataclass(frozen=True, kw_only=True)
class TreeChanges:
    """Some changes, with the trees before and after them."""

    planned: PlannedChanges
    origin: Origin | None  # None without git
    plans: Sequence[SetPlan] = ()  # in order, where the changes are exactly those of some sets
    notes: Sequence[str] = ()  # what a user might take to be part of the run, and is not
    # Code that the user's own commits change. The run has the wheel's version of it.
    committed: Sequence[str] = ()

    @property
    def paths(self) -> list[str]:
        """The files that are added, changed or deleted."""
        return [*self.planned.added, *(change.path for change in self.planned.changed)]


def of_plans(
    plans: Sequence[SetPlan], base: Tree, *, origin: Origin | None, notes: Sequence[str] = ()
) -> TreeChanges:
    """Give the changes that these consecutive plans make to `base`."""
    changes = combine(plans)
    packages: list[str] = []
    for plan in plans:
        packages += plan.requirements
    planned = on_tree.plan(
        base=base,
        tree=view.after(base, changes),
        paths=[change.path for change in changes],
        named_tests=_named_tests(plans),
        requirements=packages,
    )
    return TreeChanges(planned=planned, origin=origin, plans=plans, notes=notes)


@contextlib.contextmanager
def of_sets_at(
    origin: Origin, sets: Sequence[PatchSet], *, reporter: Reporter
) -> Iterator[TreeChanges]:
    """Plan the sets on a commit. The trees can be read until the block ends."""
    with RevisionTree(origin.repository, origin.commit) as base:
        plans = _plan(sets, base, repository=origin.repository, reporter=reporter)
        yield of_plans(plans, base, origin=origin)


def of_sets_in(
    root: Path, sets: Sequence[PatchSet], *, names: Names, reporter: Reporter
) -> TreeChanges:
    """Plan the sets on a checkout's files, as they would be with no set applied.

    `names` are those of `--with`. Without any, the checkout's remembered ones hold.
    """
    with access.opened(root, reporter.note, while_partial=bool(sets)) as checkout:
        sets = remembered.select(checkout, sets, given=names)
        base = baselines.tree_without_sets(checkout)
        plans = _plan(sets, base, repository=root, reporter=reporter)
        notes = _notes_on_other_changes(checkout, plans)
    return _with_committed(of_plans(plans, base, origin=origin_of(root), notes=notes))


def of_checkout(
    root: Path, *, is_ignored: Callable[[Path], bool], reporter: Reporter
) -> TreeChanges:
    """Give a checkout's applied sets and uncommitted edits, untracked files included.

    `is_ignored` picks out untracked files that are no edit, such as the report of this very run.
    """
    with access.opened(root, reporter.note) as checkout:
        edits = uncommitted_edits(root, is_ignored=is_ignored)
        if MARKER in edits and not edits[MARKER]:
            raise BadInput(
                f"git does not track {root}, so all of TensorFlow would count as your edit",
                hint="Commit the tree as it came, or name a set.",
            )

        base = unedited.tree_before_any_change(checkout, edits)
        paths = [path for path in base.files if base.read(path) != checkout.disk.read(path)]
        planned = on_tree.plan(
            base=base,
            tree=checkout.disk,
            paths=paths,
            named_tests=_named_tests([applied.plan for applied in checkout.sets]),
            requirements=requirements.of_applied_sets(checkout),
        )
        notes = _notes_on_sets_not_tried(checkout)
    return _with_committed(TreeChanges(planned=planned, origin=origin_of(root), notes=notes))


def _with_committed(changes: TreeChanges) -> TreeChanges:
    """Add the code that is changed by commits which no remote, tag or pinned release has."""
    if not changes.origin:
        return changes
    # A first commit is the tree as it came.
    options = ["--format=", "--name-only", "--relative", "--min-parents=1", "--no-merges", "-z"]
    own_commits = [changes.origin.commit, "--not", "--remotes", "--tags", "--glob=refs/tfpatch"]
    limit = f"--max-count={_MOST_OWN_COMMITS}"
    paths = git.paths(changes.origin.repository, "log", *options, limit, *own_commits, "--")

    committed = []
    for path in sorted(set(paths) - set(changes.paths)):
        if roles.is_code(path) and not roles.is_test_code(path):
            committed.append(path)
    return replace(changes, committed=committed)


def uncommitted_edits(root: Path, *, is_ignored: Callable[[Path], bool]) -> dict[str, bool]:
    """List the files that the user has edited, each with whether HEAD has it."""
    edits = {}
    for path, is_in_head in unedited.uncommitted_sources(root).items():
        if is_in_head or not (_is_leftover(path) or is_ignored(root / path)):
            edits[path] = is_in_head
    return edits


def origin_of(root: Path) -> Origin | None:
    """Return a checkout's HEAD, if it has one."""
    if not git.find_repository(root):
        return None
    commit = git.resolve_commit(root, "HEAD")
    if not commit:
        return None
    return Origin(repository=root, commit=commit)


def _is_leftover(path: str) -> bool:
    name = posixpath.basename(path)
    return name.startswith(_LEFTOVER_STARTS) or name.endswith(_LEFTOVER_ENDINGS)


def _plan(
    sets: Sequence[PatchSet], base: Tree, *, repository: Path, reporter: Reporter
) -> list[SetPlan]:
    left_out_ops.refuse_their_sources(sets)
    with History(repository) as history:
        plans = plan_sets(sets, base, history)
    for plan in plans:
        for note in plan.notes:
            reporter.note(f"{plan.name}: {note}")
    return plans


def _named_tests(plans: Sequence[SetPlan]) -> list[str]:
    tests: list[str] = []
    for plan in plans:
        tests += plan.tests
    return list(dict.fromkeys(tests))


def _notes_on_other_changes(checkout: Checkout, plans: Sequence[SetPlan]) -> list[str]:
    """Say what a checkout has besides the planned sets, since the run does not test that."""
    notes = []
    planned_names = {plan.name for plan in plans}
    other_names = [applied.name for applied in checkout.sets if applied.name not in planned_names]
    if other_names:
        notes.append(f"these applied sets were not tried: {', '.join(other_names)}")

    edited_paths = set(uncommitted_edits(checkout.root, is_ignored=lambda _: False))
    for applied in checkout.sets:
        edited_paths -= {change.path for change in applied.plan.changes}
        edited_paths.update(checkout.surveys[applied.name].modified_files)
    if edited_paths:
        notes.append(
            f"the uncommitted edits of {count(len(edited_paths), 'file')}, such as "
            f"{min(edited_paths)}, are no part of the change; name no set to try those"
        )
    return notes


def _notes_on_sets_not_tried(checkout: Checkout) -> list[str]:
    """Name each set for which a run of the tree's files does not speak."""
    notes = []
    for name, survey in checkout.surveys.items():
        if survey.is_gone:
            notes.append(f"{name} is gone from the tree, and was not tried")
        elif status.has_source_changed(survey.applied):
            notes.append(
                f"{name} has changed since it was applied; "
                "only the tree was tried, so name the set to try its new version"
            )
    return notes
