from pathlib import Path

import click

from tfpatch.addon import package, toolchain, trial, worker
from tfpatch.addon.library import Settings
from tfpatch.cli import output, results, trying
from tfpatch.results.report import BUILT, EXIT_STATUS, FAILED, NOT_RUN, overall


@click.command("package")
@trying.shared_options
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    default="dist",
    show_default=True,
    help="Write into DIR.",
)
@click.option("--name", help="The package's name. Default: the last set's.")
@click.option("--so", "bare_library", is_flag=True, help="Also write the bare library, for tf.load_op_library.")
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
    out: Path,
    name: str | None,
    bare_library: bool,
) -> int:
    """Build a wheel that adds a set's ops to stock TensorFlow.

    The set's tests run on the optimised library first. If one fails, nothing is written.

    \b
    Example:
      tfpatch package ./my_op --wheel 2.21.0
      pip install dist/my_op-*.whl
    """
    sets = trying.chosen(words, modes, patches)
    name = package.import_name(name or sets[-1].name)
    settings = Settings(toolchain.find(compiler), optimised=True, cuda=not no_cuda, timeout=timeout)
    runs = []
    for wheel in trying.wheels(sets, python, releases):
        with worker.started(wheel) as process, trial.tried(sets, process, settings, output.say) as done:
            files = package.files(name, sets[-1], done, wheel, bare_library)
        for file, data in files.items():
            output.make_way(out / file)
            (out / file).write_bytes(data)
        if files and done.report.result == NOT_RUN:
            output.say(f"{output.word('warning:')} the package loads, and is untested: the sets have no test that ran")
        result = BUILT if files else FAILED if done.report.result == FAILED else NOT_RUN
        runs.append({"result": result, "files": [str(out / f) for f in files], "test": done.report.as_document()})
        if not as_json:
            results.show(done.report)
            why = "" if result == FAILED else ": the sets have no op, or one that cannot be built against this wheel"
            click.echo("\n".join(f"Wrote {out / file}" for file in files) or f"Nothing was written{why}.")
    result = overall(str(run["result"]) for run in runs)
    if as_json:
        output.document({"result": result, "name": name, "runs": runs})
    return EXIT_STATUS[result]
