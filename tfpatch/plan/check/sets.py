"""Checks a tree as it is, or would be, with sets applied, and says which set each finding is in."""

from collections.abc import Sequence

from packaging.version import Version

from tfpatch.ground.system.errors import Problem
from tfpatch.model.layout import places, versions
from tfpatch.model.sets import locations
from tfpatch.model.sets.folder import MANIFEST
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree import view
from tfpatch.model.tree.history import History
from tfpatch.model.tree.view import Tree
from tfpatch.plan.check import codes, run
from tfpatch.plan.check.result import CheckResult, OwnFile
from tfpatch.plan.findings import Finding
from tfpatch.plan.planning import other_projects, planner
from tfpatch.plan.set_plan import SetPlan, combine
from tfpatch.plan.subject import Subject

# Beside the wiring rules' own, these come of anything that a misfit kept out of the tree.
_CODES_OF_WHAT_IS_ABSENT = {"unknown-module", "unknown-import", "library-not-built", "not-exported"}


def check_planned(sets: Sequence[PatchSet], base: Tree, history: History) -> CheckResult:
    """Check the tree that the sets would make.

    An entry that does not fit is a finding too. What it kept from being added is not reported.
    """
    other_projects.require_sign_of_belonging(sets, base)
    plans, misfits = planner.plan_what_fits(sets, base, history)
    changes = combine(plans)
    subject = Subject(view.after(base, changes), base, paths=[change.path for change in changes])
    result = check_applied(subject, sets, plans)

    if misfits:
        from tfpatch.plan.check.porting import old_python

        result.keep(lambda finding, _: not _may_come_of_a_misfit(finding))
        sets_by_name = {patch_set.name: patch_set for patch_set in sets}
        python_2_files = {error.file for error in filter(old_python.is_about_syntax, result.errors)}
        for problem in misfits:
            assert problem.set_name
            if problem.path in python_2_files:
                continue  # the entry failed on a syntax error, which has findings of its own
            result.add([_does_not_fit(problem, sets_by_name[problem.set_name])])
    return result


def _may_come_of_a_misfit(finding: Finding) -> bool:
    if finding.code == "not-exported" and finding.file.startswith(f"{places.ADOPTED}/"):
        return False  # an adopted set exports nothing, so the name is TensorFlow's
    return finding.code in codes.of_wiring() | _CODES_OF_WHAT_IS_ABSENT


def check_applied(
    subject: Subject,
    sets: Sequence[PatchSet],
    plans: Sequence[SetPlan],
    *,
    only_ops: Sequence[str] = (),
    as_gate: bool = False,
) -> CheckResult:
    """Check a tree that has these sets: its changes, or else only the ops that are given.

    `as_gate` is as for `run.check_changes`. The codes that a set ignores are left out for it.
    """
    release = versions.release_or_other(subject.tree)
    is_other_project = release == versions.OTHER_PROJECT
    ops_by_set = {patch_set.name: _op_names(patch_set, release) for patch_set in sets}

    if only_ops:
        result = run.check_ops(subject, only_ops)
    elif is_other_project:
        result = run.check_build_files(subject)
    else:
        named_ops = []
        for names in ops_by_set.values():
            named_ops += names
        result = run.check_changes(subject, named_ops=named_ops, as_gate=as_gate)

    if release < versions.OLDEST_KNOWN and not is_other_project:
        result.soften()
    _blame_sets(result, plans, ops_by_set)
    _drop_ignored(result, sets)
    result.sources = _own_files(subject.tree, sets, release)
    return result


def _op_names(patch_set: PatchSet, release: Version) -> list[str]:
    """Return the ops that a set adds, or gives an XLA kernel, in this release."""
    names = [op.name for op in patch_set.ops if op.serves(release)]
    names += [kernel.op for kernel in patch_set.xla_kernels if kernel.serves(release)]
    return names


def _blame_sets(
    result: CheckResult, plans: Sequence[SetPlan], ops_by_set: dict[str, list[str]]
) -> None:
    """Give each finding to the sets that add its file, else to its op's, else to its editors."""
    editors_by_path: dict[str, list[str]] = {}
    for plan in plans:
        for change in plan.changes:
            editors_by_path.setdefault(change.path, []).append(plan.name)

    for finding, concerned_ops in result.findings.items():
        editors = editors_by_path.get(finding.file, [])
        result.sets[finding] = editors
        if editors and result.subject.is_new(finding.file):
            continue
        for set_name, ops in ops_by_set.items():
            if not set(ops).isdisjoint(concerned_ops):
                result.sets[finding] = [set_name]
                break


def _drop_ignored(result: CheckResult, sets: Sequence[PatchSet]) -> None:
    """Drop each finding whose code is under `ignore` in a set that it belongs to."""
    ignored_by_set = {}
    for patch_set in sets:
        codes.require_known(patch_set.ignore, where=f"{patch_set.name}: `ignore`")
        ignored_by_set[patch_set.name] = patch_set.ignore

    for finding in list(result.findings):
        if any(finding.code in ignored_by_set.get(name, ()) for name in result.sets[finding]):
            del result.findings[finding]


def _own_files(tree: Tree, sets: Sequence[PatchSet], release: Version) -> dict[str, OwnFile]:
    """Return the set's own file for each path at which the tree has what the set makes of one."""
    sources = {}
    for patch_set in sets:
        for file in patch_set.files:
            if not file.serves(release) or tree.read(file.file) != file.contents:
                continue
            path = locations.folder_of(patch_set.source) / file.source
            original = patch_set.contents.get(file.source, file.contents)
            sources[file.file] = OwnFile(path=str(path), data=original.data)
    return sources


def _does_not_fit(problem: Problem, patch_set: PatchSet) -> Finding:
    """Make the finding for a misfit. It points at the entry in the manifest, or at a bare patch."""
    file = locations.folder_of(patch_set.source)
    if MANIFEST in patch_set.contents:
        file /= MANIFEST
    advice = "If the entry is meant for other releases only, give it a `tensorflow` range."
    return Finding(
        code="does-not-fit",
        file=str(file),
        line=problem.manifest_line or 1,
        cause=str(problem),
        fix=f"Mend the set. {advice}",
        problem=problem,
    )
