from pathlib import Path

import click

from tfpatch.cli import output, results, trying
from tfpatch.cli.headings import Verb
from tfpatch.effects.addon import model, package, toolchain, worker
from tfpatch.effects.addon.library import BUNDLED_FOLDER, Settings
from tfpatch.effects.addon.package import Package, Packaging
from tfpatch.effects.results.report import EXIT_STATUS, NOT_RUN, overall
from tfpatch.ground.system import machine
from tfpatch.ground.system.errors import BadInput

_HEADINGS = {
    "data_files": "Data files",
    "bundled_libraries": "Bundled libraries",
    "needed_libraries": "Needed on each machine that uses it, and not bundled",
}


@click.command("package", cls=Verb)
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
@click.option(
    "--so",
    "bare_library",
    is_flag=True,
    help="Also write the bare library, for tf.load_op_library.",
)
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

    The set's tests first run on that wheel, as installed. If one fails, nothing is written.

    \b
    Example:
      tfpatch package ./my_op --wheel 2.21.0
      pip install dist/my_op-*.whl
    """
    machine.require_linux("`package`")
    sets = trying.chosen(words, modes, patches)
    named = [found.name for found in trying.named(words, modes, patches)]
    name = package.import_name(name or sets[-1].name)
    settings = Settings(toolchain.find(compiler), optimised=True, cuda=not no_cuda, timeout=timeout)
    packagings = []
    runs = []
    for wheel in trying.wheels(sets, python, releases):
        with worker.started(wheel) as process:
            packaging = package.make(name, sets, named, process, settings, output.say)
        bare_name = f"{name}-tf{model.release_of(wheel)}.so" if bare_library else None
        written = _write(packaging.package, out, bare_name) if packaging.package else []
        if packaging.package and packaging.report.result == NOT_RUN:
            untested = "the package loads, and is untested: the sets have no test that ran"
            output.say(f"{output.word('warning:')} {untested}")
        if not as_json:
            _show(packaging, written)
        packagings.append(packaging)
        runs.append(_document(packaging, written))
    result = overall(packaging.result for packaging in packagings)
    if as_json:
        output.document({"result": result, "name": name, "runs": runs})
    else:
        click.echo(results.verdict(result, [packaging.report for packaging in packagings]))
    return EXIT_STATUS[result]


def _write(built: Package, out: Path, bare_name: str | None) -> list[Path]:
    files = {out / built.file_name: built.contents}
    if bare_name:
        files[out / bare_name] = built.bundle.library
        # The bare library looks for them where the package's does.
        for name, data in built.bundle.bundled.items():
            copy = out / BUNDLED_FOLDER / name
            if copy.exists() and copy.samefile(built.bundle.originals[name]):
                raise BadInput(
                    f"{copy} is the library that the ops link, and its copy would replace it",
                    hint="Give another folder with --out.",
                )
            files[copy] = data
    for path, data in files.items():
        output.make_way(path)
        path.write_bytes(data)
    return list(files)


def _contents(built: Package | None) -> dict[str, list[str]]:
    return {
        "data_files": built.data_files if built else [],
        "bundled_libraries": list(built.bundle.bundled) if built else [],
        "needed_libraries": built.bundle.needs if built else [],
    }


def _document(packaging: Packaging, written: list[Path]) -> dict[str, object]:
    return {
        "result": packaging.result,
        "files": [str(path) for path in written],
        **_contents(packaging.package),
        "test": packaging.report.as_document(),
    }


def _show(packaging: Packaging, written: list[Path]) -> None:
    results.show(packaging.report)
    for key, names in _contents(packaging.package).items():
        if names:
            click.echo(f"{_HEADINGS[key]}: {', '.join(names)}")
    for path in written:
        click.echo(f"Wrote {path}")
    if packaging.obstacle:
        click.echo(f"Nothing was written: {packaging.obstacle}.")
    elif not written:
        click.echo("Nothing was written.")
