"""`tfpatch try`."""

from dataclasses import dataclass, replace
from pathlib import Path

import click

from tfpatch.actions import output_files, try_sets, try_tree
from tfpatch.actions.boundary import WrongUsage
from tfpatch.actions.set_choice import SetChoice
from tfpatch.actions.tree_choice import TreeChoice
from tfpatch.actions.try_sets import Instruments, TryResult
from tfpatch.actions.try_tree import TreeTrial
from tfpatch.actions.wheels import WheelOptions
from tfpatch.cli import output
from tfpatch.cli.options import common, sets, tests, trees, wheel
from tfpatch.cli.options.groups import group
from tfpatch.cli.output import Json
from tfpatch.cli.verb import Verb
from tfpatch.cli.views import reports
from tfpatch.effects.results import junit
from tfpatch.effects.results.report import RunReport
from tfpatch.ground.system.errors import TfpatchError
from tfpatch.plan.swap.choices import Request

_tree = group(
    "tree_choice",
    TreeChoice,
    trees.tree,
    trees.release,
    trees.rev,
    trees.pins_file,
    trees.repository,
)

_instruments = group(
    "instruments",
    Instruments,
    click.option(
        "--gdb",
        is_flag=True,
        help="Run the first test that crashes again under gdb, and stop in your code.",
    ),
    click.option(
        "--sanitize",
        type=click.Choice(try_sets.SANITIZERS),
        help="Compile the sets' C++ with this sanitizer. Its first report fails the test.",
    ),
    click.option(
        "--benchmarks",
        is_flag=True,
        help="Compile with -O2, and run the sets' Python benchmarks after their tests.",
    ),
)


@click.command("try", cls=Verb)
@sets.choice_with_bare_patches
@_tree
@tests.request
@wheel.options
@_instruments
@common.as_json
@click.option(
    "--watch",
    is_flag=True,
    help="Run again on each save, with TensorFlow imported already.",
)
@click.option(
    "--compile-commands",
    is_flag=True,
    help="Also write ./compile_commands.json, for editors.",
)
@common.junit
def command(
    *,
    choice: SetChoice,
    tree_choice: TreeChoice,
    request: Request,
    wheel_options: WheelOptions,
    instruments: Instruments,
    as_json: bool,
    watch: bool,
    compile_commands: bool,
    junit: Path | None,
) -> int:
    """Test new ops, or changes to existing code, against the pip wheel.

    It needs no Bazel, and a set of new ops needs no tree. With --tree, --rev or --release, the
    changed files take the place of the wheel's own while the tests run. In a checkout with no set,
    it takes the applied sets and the uncommitted edits.

    \b
    Examples:
      tfpatch try ./my_op --watch
      tfpatch try fix.patch --release 2.11 --baseline
      tfpatch try --watch -k Empty --tests tensorflow/python/ops/math_ops_test.py
      tfpatch try --mode all --wheel 2.8.4 --wheel 2.21.0
    """
    tree_choice = replace(tree_choice, is_tree_typed=trees.is_tree_typed())
    is_on_tree = try_tree.is_on_tree(choice, tree_choice, tree_flags=tests.given_flags())
    _require_usable(instruments, is_on_tree=is_on_tree, needs_output=as_json or watch)
    output_files.make_way(junit)
    printer = _Printer(as_json=as_json, is_watching=watch, junit_file=junit)

    if is_on_tree:
        trial = TreeTrial(
            sets=choice,
            tree=tree_choice,
            wheels=wheel_options,
            request=request,
            instruments=instruments,
            compile_commands=compile_commands,
            report_file=junit,
        )
        result = _try_on_tree(trial, printer)
    else:
        bench = try_sets.set_up_bench(
            choice,
            wheel_options,
            compile_commands=compile_commands,
            instruments=instruments,
            reporter=output.REPORTER,
        )
        result = _try_without_tree(bench, printer)

    printer.show_result(result)
    return result.result.exit_status


def _require_usable(instruments: Instruments, *, is_on_tree: bool, needs_output: bool) -> None:
    """Refuse an option that this run could not honour."""
    given = [f"--{name}" for name, value in vars(instruments).items() if value]
    if instruments.benchmarks and is_on_tree:
        raise WrongUsage("--benchmarks is only for a set of new ops that is tried with no tree.")
    if instruments.benchmarks and len(given) > 1:
        raise WrongUsage(f"--benchmarks would measure nothing of use with {given[0]}.")
    if instruments.gdb and needs_output:
        raise WrongUsage("--gdb takes the terminal, so it goes with neither --json nor --watch.")


def _try_on_tree(trial: TreeTrial, printer: "_Printer") -> TryResult:
    if printer.is_watching:
        # Only an interrupt ends this.
        try_tree.try_on_each_save(
            trial,
            on_run=printer.show_run,
            on_result=printer.show_result,
            on_error=printer.show_error,
            reporter=output.REPORTER,
        )
    return try_tree.try_once(trial, on_run=printer.show_run, reporter=output.REPORTER)


def _try_without_tree(bench: try_sets.Bench, printer: "_Printer") -> TryResult:
    if printer.is_watching:
        try_sets.try_on_each_save(
            bench,
            on_run=printer.show_run,
            on_result=printer.show_result,
            on_error=printer.show_error,
            report_file=printer.junit_file,
        )
    return try_sets.try_once(bench, on_run=printer.show_run)


@dataclass(frozen=True, kw_only=True)
class _Printer:
    """Prints what `try` finds. A watch prints many JSON documents, so it gives each one line."""

    as_json: bool
    is_watching: bool
    junit_file: Path | None

    def show_run(self, report: RunReport) -> None:
        if not self.as_json:
            reports.show(report)

    def show_result(self, result: TryResult) -> None:
        # The file comes first, so that whoever waits for the output finds it written.
        if self.junit_file:
            self.junit_file.write_bytes(_as_junit(result))

        if self.as_json:
            output.print_json(_result_json(result), on_one_line=self.is_watching)
        elif len(result.runs) > 1:
            # A single run has printed its own summary.
            output.table([(f"TensorFlow {run.wheel}", run.result.words) for run in result.runs])
            click.echo(reports.verdict(result.result, result.runs))

    def show_error(self, error: TfpatchError) -> None:
        output.error(error, as_json=self.as_json, on_one_line=self.is_watching)


def _result_json(result: TryResult) -> Json:
    return {"result": result.result, "runs": [reports.as_json(run) for run in result.runs]}


def _as_junit(result: TryResult) -> bytes:
    suites: list[junit.Suite] = []
    for run in result.runs:
        # With nothing to try, no wheel was chosen.
        prefix = f"{run.wheel}/" if run.wheel else ""
        suites.extend(junit.suites_of(run, prefix=prefix))
    return junit.write(suites)
