"""The second half of `bazel-test --prebuilt`: swap in the changes to existing code.

Bazel builds only new rules, and leaves out each test that depends on a change to old code. The swap
runs those as `try` does, and the two reports become one.
"""

from dataclasses import replace

from tfpatch.actions import swapping, tree_changes
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.tree_changes import TreeChanges
from tfpatch.effects.bazel import wiring_edits
from tfpatch.effects.bazel.applied_changes import AppliedChanges
from tfpatch.effects.results.report import Result, RunReport, TargetReport
from tfpatch.effects.swap import trial as swap_trial
from tfpatch.effects.swap import workers
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.model.layout import naming
from tfpatch.model.layout.packages import Packages
from tfpatch.plan.run.reasons import Cause, Omission, Reason
from tfpatch.plan.swap.choices import Request

# Why Bazel's half leaves out a changed file.
_CAUSES_THAT_A_SWAP_ENDS = (Cause.CHANGES_EXISTING_CODE, Cause.CHANGES_OLD_STATEMENTS)
_OUTSIDE_OF_BAZEL = "the changes to existing code were compiled and tested outside of Bazel"


def complete(
    built: RunReport, changes: AppliedChanges, wheel: Wheel, *, reporter: Reporter
) -> RunReport:
    """Add to Bazel's report what a swap shows. With nothing to swap in, return it as it is."""
    # Rules with errors have failed already, and `-- --nobuild` asks for nothing to be run.
    if built.problems or built.result is Result.ANALYSED:
        return built
    planned = wiring_edits.planned_changes(changes)
    if not swap_trial.has_swaps(planned, wheel):
        return built

    settings = swapping.settings_for(reporter=reporter)
    with workers.opened(wheel) as pool:
        swapped = swapping.run(
            TreeChanges(planned=planned, origin=tree_changes.origin_of(changes.root)),
            request=Request(baseline=True),  # nobody can leave out a case that fails anyway
            pool=pool,
            settings=settings,
            reporter=reporter,
        )
    return merge(built, swapped, changes.packages)


def merge(built: RunReport, swapped: RunReport, packages: Packages) -> RunReport:
    """Make one report of Bazel's and the swap's. Its targets all have Bazel's labels."""
    targets = {target.label: target for target in built.targets}
    for target in swapped.targets:
        label = _label_of(target, packages)
        if label not in targets or _says_more(target, than=targets[label]):
            targets[label] = replace(target, label=label)

    swapped_paths = {file.path for file in swapped.coverage}
    missing_changes = [path for path in built.missing_changes if path not in swapped_paths]

    outdated_limits = {swap_trial.NEVER_COVERED}  # Bazel's half covers the rules
    for path in (*swapped_paths, *swapped.refusals):
        for cause in _CAUSES_THAT_A_SWAP_ENDS:
            outdated_limits.add(str(Omission(path=path, reason=Reason(cause))))
    not_covered = []
    for limit in (*built.not_covered, *swapped.not_covered):
        if limit not in outdated_limits and limit not in not_covered:
            not_covered.append(limit)

    return replace(
        built,
        targets=list(targets.values()),
        problems=[*built.problems, *swapped.problems],
        not_covered=not_covered,
        warnings=list(dict.fromkeys([*built.warnings, *swapped.warnings])),
        public_names=list(dict.fromkeys([*built.public_names, *swapped.public_names])),
        missing_changes=missing_changes,
        refusals=swapped.refusals,
        coverage=swapped.coverage,
        notes=[_OUTSIDE_OF_BAZEL, *swapped.notes],
    )


def _label_of(target: TargetReport, packages: Packages) -> str:
    """Name one of the swap's files as Bazel does: a test by its rule, and a source by itself."""
    path = target.label
    if not packages.tree.read(path):
        return path  # it is the swap's own, and no file of the tree
    rules = [rule for rule in packages.owners(path) if rule.is_test]
    if not target.is_test or not rules:
        return str(packages.label_of(path))
    # Further rules for the same file run it with other arguments.
    for rule in rules:
        if rule.label.name == naming.stem(path):
            return str(rule.label)
    return str(rules[0].label)


def _says_more(swapped: TargetReport, *, than: TargetReport) -> bool:
    """Whether the swap's result for a test takes the place of Bazel's. No failure is lost."""
    if than.result is Result.FAILED:
        return False
    if swapped.result is Result.NOT_RUN and not swapped.is_required:
        return than.result is Result.NOT_RUN
    # Where both passed, Bazel ran the whole file, and the swap perhaps a few of its cases.
    return not (swapped.result is Result.PASSED and than.result is Result.PASSED)
