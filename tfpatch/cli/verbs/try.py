"""`tfpatch try`."""

from dataclasses import dataclass
from pathlib import Path

import click

from tfpatch.actions import output_files, try_sets
from tfpatch.actions.set_choice import SetChoice
from tfpatch.actions.try_sets import TryResult
from tfpatch.actions.wheels import WheelOptions
from tfpatch.cli import output
from tfpatch.cli.options import common, sets, wheel
from tfpatch.cli.output import Json
from tfpatch.cli.verb import Verb
from tfpatch.cli.views import reports
from tfpatch.effects.results import junit
from tfpatch.effects.results.report import RunReport
from tfpatch.ground.system.errors import TfpatchError


@click.command("try", cls=Verb)
@sets.choice
@wheel.options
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
    wheel_options: WheelOptions,
    as_json: bool,
    watch: bool,
    compile_commands: bool,
    junit: Path | None,
) -> int:
    """Compile a set's ops against the pip wheel, and run its tests.

    It needs no checkout and no Bazel.

    \b
    Examples:
      tfpatch try ./my_op --watch
      tfpatch try --mode all --wheel 2.8.4 --wheel 2.21.0
    """
    output_files.make_way(junit)
    bench = try_sets.set_up_bench(
        choice, wheel_options, compile_commands=compile_commands, reporter=output.REPORTER
    )
    printer = _Printer(as_json=as_json, is_watching=watch, junit_file=junit)

    if watch:
        # Only an interrupt ends this.
        try_sets.try_on_each_save(
            bench,
            on_run=printer.show_run,
            on_result=printer.show_result,
            on_error=printer.show_error,
            report_file=junit,
        )

    result = try_sets.try_once(bench, on_run=printer.show_run)
    printer.show_result(result)
    return result.result.exit_status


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
        suites.extend(junit.suites_of(run, prefix=f"{run.wheel}/"))
    return junit.write(suites)
