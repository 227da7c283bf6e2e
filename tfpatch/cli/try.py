import contextlib
import json
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from tfpatch.cli import options, output, results, trying
from tfpatch.cli.headings import Verb
from tfpatch.effects.addon import editors, trial, worker
from tfpatch.effects.addon.model import NATIVE
from tfpatch.effects.results import junit as junit_xml
from tfpatch.effects.results.report import EXIT_STATUS, Report, overall
from tfpatch.ground.system import machine
from tfpatch.ground.system.errors import BadInput, Refused
from tfpatch.model.sets import locations
from tfpatch.model.sets.folder import MANIFEST
from tfpatch.model.sets.model import PatchSet


@click.command("try", cls=Verb)
@trying.shared_options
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
@options.junit
def command(
    words: tuple[str, ...],
    modes: tuple[str, ...],
    patches: Path | None,
    python: str | None,
    releases: tuple[str, ...],
    compiler: str | None,
    no_cuda: bool,
    timeout: int,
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
    machine.require_linux("`try`")
    load = partial(trying.chosen, words, modes, patches)
    output.make_way(junit)
    sets = load()
    named = [found.name for found in trying.named(words, modes, patches)]
    settings = trying.for_editing(sets, compiler, cuda=not no_cuda, timeout=timeout)
    wheels = trying.wheels(sets, python, releases)
    if compile_commands:
        Path("compile_commands.json").write_text(
            editors.compile_commands(sets, wheels[0], settings.toolchain),
        )
    with contextlib.ExitStack() as stack:
        kept = [stack.enter_context(worker.started(wheel)) for wheel in wheels] if watch else []

        def run(sets: Sequence[PatchSet]) -> int:
            reports = []
            for at, wheel in enumerate(wheels):
                with (
                    contextlib.nullcontext(kept[at]) if watch else worker.started(wheel) as process,
                ):
                    reports.append(trial.run(sets, named, process, settings, output.say))
                if not as_json:
                    results.show(reports[-1])
            return _conclude(reports, as_json, watch, junit)

        return _watch(sets, load, run, as_json, junit) if watch else run(sets)


def _conclude(
    reports: Sequence[Report],
    as_json: bool,
    on_one_line: bool,
    junit: Path | None,
) -> int:
    result = overall(report.result for report in reports)
    if junit:
        junit.write_bytes(
            junit_xml.write(s for r in reports for s in junit_xml.suites_of(r, f"{r.wheel}/")),
        )
    if as_json:
        document = {"result": result, "runs": [report.as_document() for report in reports]}
        click.echo(json.dumps(document, indent=None if on_one_line else 2))
    elif len(reports) > 1:
        output.table(
            [(f"TensorFlow {report.wheel}", report.result.replace("-", " ")) for report in reports],
        )
        click.echo(results.verdict(result, reports))
    return EXIT_STATUS[result]


def _watch(
    sets: list[PatchSet],
    load: Callable[[], list[PatchSet]],
    run: Callable[[Sequence[PatchSet]], int],
    as_json: bool,
    junit: Path | None,
) -> int:
    """Run whenever the sets have changed.

    Contents decide, and are also compared twice a second, so no save is missed or counts twice.
    """
    import watchfiles

    folders = {locations.folder_of(patch_set.source) for patch_set in sets}
    saves = watchfiles.watch(
        *folders,
        step=10,
        debounce=200,
        rust_timeout=500,
        yield_on_timeout=True,
    )
    last: object = None
    while True:
        started = time.monotonic()
        current: object = None
        try:
            sets = load()
            current = [_input_of(patch_set, junit) for patch_set in sets]
            if current != last:
                run(sets)
        except (BadInput, Refused) as error:
            current = current or error.message
            if current != last:
                output.error(error, as_json, on_one_line=True)
        if current != last:
            seconds = time.monotonic() - started
            output.say(f"That took {seconds:.1f} s. Waiting for a save; Ctrl-C ends it.")
        last = current
        next(saves)


def _input_of(patch_set: PatchSet, junit: Path | None) -> object:
    """Return what a run takes from a set. Reports and logs in its folder are not among that."""
    folder = locations.folder_of(patch_set.source)
    files = {}
    for entry in patch_set.files:
        if not _is_own_output(folder / entry.source, junit):
            files[entry.source, entry.file] = entry.contents
    # Code that the manifest does not name may still be included or imported.
    code = {}
    for name, file in patch_set.contents.items():
        if name == MANIFEST or name.endswith((*NATIVE, ".py")):
            code[name] = file
    return replace(patch_set, files=(), contents=code), files


def _is_own_output(path: Path, junit: Path | None) -> bool:
    """Whether the file is the JUnit report, or where stdout or stderr goes."""
    targets: list[Path | int] = [1, 2]
    if junit:
        targets.append(junit)
    for target in targets:
        with contextlib.suppress(OSError):
            if os.path.samestat(os.stat(target), path.stat()):
                return True
    return False
