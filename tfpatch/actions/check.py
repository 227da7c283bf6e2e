"""Finding wiring mistakes in sets or in a tree's ops, and mending those that wiring can."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfpatch.actions import findings
from tfpatch.actions.boundary import WrongUsage
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.results import findings as public
from tfpatch.actions.results.verdict import Verdict
from tfpatch.actions.set_choice import SetChoice
from tfpatch.effects.checkout import access, baselines, journal, transition, uncommitted
from tfpatch.effects.checkout.state import Checkout
from tfpatch.effects.checkout.uncommitted import Untracked
from tfpatch.ground.system import git
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.model.layout import places
from tfpatch.model.layout.root import find_root
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.revision import RevisionTree
from tfpatch.model.tree.view import Overlay, Tree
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
    """A check's public result, and what only the command line shows beside it."""

    result: public.CheckResult
    changed_files: tuple[str, ...]  # those that were checked
    is_fixable: bool  # whether `fix_wiring` would mend any of the findings
    fixes: tuple[Fix, ...]  # the edits that were made, or that a dry run would make


def run_check(
    tree: Path | None,
    choice: SetChoice,
    *,
    ops: Sequence[str] = (),
    ignore: Sequence[str] = (),
    rev: str | None = None,
    reporter: Reporter,
) -> CheckReport:
    """Check the chosen sets on the tree without any set, and `ops` as they stand.

    With neither, check the applied sets and the uncommitted changes. With `rev`, read that
    revision in place of the files. Findings whose codes are in `ignore` are left out.
    """
    if rev and choice.is_empty and not ops:
        raise WrongUsage("With --rev, name a set or give --op.")
    codes.require_known(ignore, where="--ignore")
    sets = choice.all_sets(reporter)
    root = find_root(tree, or_repository=rev is not None)

    if rev is not None:
        with RevisionTree(root, rev) as revision, History(root) as history:
            result = _check_on(revision, sets, ops=ops, history=history)
            return _report(result, ignore=ignore)

    with access.opened(root, reporter.note) as checkout, History(root) as history:
        if sets:
            base = baselines.tree_without_sets(checkout)
            result = _check_on(base, sets, ops=ops, history=history)
        else:
            result = _check_as_it_stands(checkout, ops=ops)
        return _report(result, ignore=ignore)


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
    with access.opened(find_root(tree), reporter.note) as checkout:
        result = _check_as_it_stands(checkout, ops=ops)
        # What the user ignores is not mended either.
        result.ignore(ignore)

        plan = fix.plan(result)
        if plan.changes and not dry_run:
            journal.commit(checkout, plan.changes)
            # That a fix has worked is shown by checking again, and is not assumed.
            result = _check_as_it_stands(access.reread(checkout), ops=ops)

        fixes = tuple(Fix(path=step.path, edit=step.summary) for step in plan.steps)
        return _report(result, ignore=ignore, fixes=fixes)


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


def _check_as_it_stands(checkout: Checkout, *, ops: Sequence[str]) -> CheckResult:
    """Check the named ops. With none named, check the applied sets and what is not committed."""
    base = _tree_before_any_change(checkout)
    subject = Subject(checkout.disk, base, base.files)
    patch_sets = list(transition.stored_patch_sets(checkout.sets).values())
    plans = [applied.plan for applied in checkout.sets]
    return check_applied(subject, patch_sets, plans, only_ops=ops)


def _tree_before_any_change(checkout: Checkout) -> Overlay:
    """Return the tree with neither its sets nor its uncommitted edits."""
    base = baselines.tree_without_sets(checkout)
    for path, is_in_head in _uncommitted_paths(checkout.root).items():
        # Files elsewhere, such as a user's notes at the root, are no part of the build.
        top_folder, _, below = path.partition("/")
        if not below or top_folder not in places.SOURCE_ROOTS:
            continue
        # A file that a set adds counts as new, even if it has been committed since.
        if path in base.files and base.files[path] is None:
            continue

        if is_in_head:
            base.files[path] = uncommitted.committed_file(checkout.root, "HEAD", path)
        else:
            base.files[path] = None
    return base


def _uncommitted_paths(root: Path) -> dict[str, bool]:
    """List the paths that differ from HEAD, each with whether HEAD has it."""
    try:
        if not git.resolve(root, "HEAD"):
            return {}
        return uncommitted.differing_paths(root, untracked=Untracked.ALL)
    except EnvironmentFault:
        # There is no git, or none that will read this tree. The sets can still be checked.
        return {}


def _report(
    result: CheckResult, *, ignore: Sequence[str], fixes: tuple[Fix, ...] = ()
) -> CheckReport:
    result.ignore(ignore)

    checked_ops = []
    for op in result.ops:
        links = _public_links(chain.chain_of(result, op))
        checked_ops.append(public.CheckedOp(name=op.name, chain=links))

    public_result = public.CheckResult(
        result=Verdict.FAILED if result.errors else Verdict.PASSED,
        findings=findings.in_order(result),
        ops=tuple(checked_ops),
    )
    return CheckReport(
        result=public_result,
        changed_files=tuple(result.files),
        is_fixable=any(fix.can_mend(result, finding) for finding in result.findings),
        fixes=fixes,
    )


def _public_links(links: Sequence[chain.Link]) -> tuple[public.ChainLink, ...]:
    public_links = []
    for link in links:
        public_link = public.ChainLink(
            role=str(link.role),
            name=link.name,
            broken_by=tuple(link.broken_by),
            links=_public_links(link.links),
        )
        public_links.append(public_link)
    return tuple(public_links)
