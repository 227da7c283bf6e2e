"""Finding wiring mistakes in sets or in a tree's ops, and mending those that wiring can."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfpatch.actions import findings
from tfpatch.actions.boundary import WrongUsage
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.results import findings as public
from tfpatch.actions.results.verdict import Verdict
from tfpatch.actions.set_choice import SetChoice
from tfpatch.effects.checkout import (
    access,
    baselines,
    journal,
    remembered,
    status,
    transition,
    unedited,
)
from tfpatch.effects.checkout.state import Checkout
from tfpatch.ground.system.errors import EnvironmentFault, lines_of
from tfpatch.model.layout.root import find_root
from tfpatch.model.sets import selection
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.revision import RevisionTree
from tfpatch.model.tree.view import Tree
from tfpatch.plan.check import chain, codes, fix
from tfpatch.plan.check.result import CheckResult
from tfpatch.plan.check.run import check_ops
from tfpatch.plan.check.sets import check_applied, check_planned
from tfpatch.plan.subject import Subject


@dataclass(frozen=True, kw_only=True)
class Fix:
    """One edit that adds missing wiring."""

    path: str
    edit: str


@dataclass(frozen=True, kw_only=True)
class CheckReport:
    """All that a check found. The command line shows more of it than the public API does."""

    findings: tuple[public.Finding, ...]  # errors first
    chains: Mapping[str, Sequence[chain.Link]]  # of each op that was checked, by its name
    changed_files: tuple[str, ...]  # those that were checked
    is_fixable: bool  # whether `fix_wiring` would mend any of the findings
    fixes: tuple[Fix, ...]  # the edits that were made, or that a dry run would make
    left_out: tuple[str, ...] = ()  # a sentence on each entry whose condition is false

    @property
    def has_errors(self) -> bool:
        return any(finding.severity is public.Severity.ERROR for finding in self.findings)

    def as_public(self) -> public.CheckResult:
        """Return the result for the public API, in which checking nothing is no pass."""
        if self.has_errors:
            verdict = Verdict.FAILED
        elif self.chains or self.changed_files:
            verdict = Verdict.PASSED
        else:
            verdict = Verdict.NOT_RUN
        return public.CheckResult(
            result=verdict, findings=self.findings, ops=tuple(self.chains), files=self.changed_files
        )


def run_check(
    tree: Path | None,
    choice: SetChoice,
    *,
    ops: Sequence[str] = (),
    ignore: Sequence[str] = (),
    rev: str | None = None,
    reporter: Reporter,
) -> CheckReport:
    """Check the chosen sets and `ops`, in the tree as it would be with only those sets applied.

    With no sets, check `ops` as they stand. With neither, check the applied sets and the
    uncommitted changes. With `rev`, read that revision in place of the files. Findings whose codes
    are in `ignore` are left out.
    """
    if rev and choice.is_empty and not ops:
        raise WrongUsage("With --rev, name a set or give --op.")
    codes.require_known(ignore, where="--ignore")
    sets = choice.all_sets(reporter)
    root = find_root(tree, or_repository=rev is not None, or_new_project=bool(sets))

    if rev is not None:
        with RevisionTree(root, rev) as revision, History(root) as history:
            result = _check_on(revision, sets, ops=ops, history=history)
            return _report(result, sets, ignore=ignore)

    with (
        access.opened(root, reporter.note, while_partial=bool(sets)) as checkout,
        History(root) as history,
    ):
        if sets:
            sets = remembered.select(checkout, sets, given=choice.names)
            base = baselines.tree_without_sets(checkout)
            result = _check_on(base, sets, ops=ops, history=history)
        else:
            _note_sets_not_checked(checkout, reporter)
            sets = _applied_sets(checkout)
            result = _check_as_it_stands(checkout, ops=ops, reporter=reporter)
        return _report(result, sets, ignore=ignore)


def fix_wiring(
    tree: Path | None,
    *,
    ops: Sequence[str] = (),
    ignore: Sequence[str] = (),
    dry_run: bool = False,
    reporter: Reporter,
) -> CheckReport:
    """Add the wiring that ops in a checkout lack, and report the findings that remain."""
    codes.require_known(ignore, where="--ignore")
    with access.opened(find_root(tree, or_new_project=False), reporter.note) as checkout:
        result = _check_as_it_stands(checkout, ops=ops, reporter=reporter)
        # What the user ignores is not mended either.
        result.ignore(ignore)

        plan = fix.plan(result)
        if plan.changes and not dry_run:
            journal.commit(checkout, plan.changes)
            # That a fix has worked is shown by checking again, and is not assumed.
            result = _check_as_it_stands(access.reread(checkout), ops=ops, reporter=reporter)

        fixes = tuple(Fix(path=step.path, edit=step.summary) for step in plan.steps)
        return _report(result, _applied_sets(checkout), ignore=ignore, fixes=fixes)


def _check_on(
    base: Tree, sets: Sequence[PatchSet], *, ops: Sequence[str], history: History
) -> CheckResult:
    """Check the sets as they would be on `base`, and then the named ops in that tree."""
    if not sets:
        return check_ops(Subject(base, base, ()), ops)

    result = check_planned(sets, base, history)
    checked_names = {op.name for op in result.ops}
    other_names = [name for name in ops if name not in checked_names]
    result.merge(check_ops(result.subject, other_names))
    return result


def _note_sets_not_checked(checkout: Checkout, reporter: Reporter) -> None:
    """Name each set for which a check of the tree's files does not speak."""
    for name, survey in checkout.surveys.items():
        if survey.is_gone:
            reporter.note(f"{name} is gone from the tree, and was not checked")
        elif status.has_source_changed(survey.applied):
            reporter.note(
                f"{name} has changed since it was applied; "
                "only the tree was checked, so name the set to check its new version"
            )


def _check_as_it_stands(
    checkout: Checkout, *, ops: Sequence[str], reporter: Reporter
) -> CheckResult:
    """Check the named ops. With none named, check the applied sets and what is not committed."""
    try:
        uncommitted_paths = unedited.uncommitted_sources(checkout.root)
    except EnvironmentFault as error:
        # git is missing, or refuses this repository, as it does one that another user owns.
        if not ops and not checkout.sets:
            raise  # nothing would be checked, and that must not pass
        reporter.note(f"uncommitted changes were not checked: {'; '.join(lines_of(error))}")
        uncommitted_paths = {}

    base = unedited.tree_before_any_change(checkout, uncommitted_paths)
    subject = Subject(checkout.disk, base, base.files)
    plans = [applied.plan for applied in checkout.sets]
    return check_applied(subject, _applied_sets(checkout), plans, only_ops=ops)


def _applied_sets(checkout: Checkout) -> list[PatchSet]:
    return list(transition.stored_patch_sets(checkout.sets).values())


def _report(
    result: CheckResult,
    sets: Sequence[PatchSet],
    *,
    ignore: Sequence[str],
    fixes: tuple[Fix, ...] = (),
) -> CheckReport:
    result.ignore(ignore)
    return CheckReport(
        findings=findings.in_order(result),
        chains={op.name: chain.chain_of(result, op) for op in result.ops},
        changed_files=tuple(result.files),
        is_fixable=any(fix.can_mend(result, finding) for finding in result.findings),
        fixes=fixes,
        left_out=tuple(selection.notes_on_left_out(sets)),
    )
