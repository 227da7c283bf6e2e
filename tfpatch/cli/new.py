from pathlib import Path

import click

from tfpatch.cli import options, output
from tfpatch.cli.headings import Verb
from tfpatch.effects.authoring import set_files
from tfpatch.effects.authoring.new import write
from tfpatch.effects.authoring.new.design import design
from tfpatch.effects.checkout import access
from tfpatch.ground.system.errors import BadInput, Refused
from tfpatch.model.layout.root import find_root
from tfpatch.model.sets.model import PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.revision import RevisionTree
from tfpatch.plan.check.sets import check_planned


@click.command("new", cls=Verb)
@click.argument("name")
@click.option(
    "--kind",
    type=click.Choice(["user", "standard"], case_sensitive=False),
    default="standard",
    show_default=True,
    help="Where the C++ goes.",
)
@click.option(
    "--wrapper",
    type=click.Choice(["user", "standard", "none"], case_sensitive=False),
    help="Where the Python goes. Default: as --kind.",
)
@click.option(
    "--input", "inputs", metavar="SPEC", multiple=True, help='Such as "x: T". Repeatable.'
)
@click.option(
    "--output",
    "outputs",
    metavar="SPEC",
    multiple=True,
    help="Likewise. Default: like the first input.",
)
@click.option(
    "--attr",
    "attrs",
    metavar="SPEC",
    multiple=True,
    help='Such as "T: {float, double}". Repeatable.',
)
@click.option("--xla", is_flag=True, help="Also write an XLA kernel.")
@click.option("--gradient", is_flag=True, help="Also write a gradient.")
@click.option(
    "--out",
    type=options.PATH,
    metavar="DIR",
    required=True,
    help="A new folder, or a set to add the op to.",
)
@options.tree
@options.rev
@options.as_json
def command(
    name: str,
    kind: str,
    wrapper: str | None,
    inputs: tuple[str, ...],
    outputs: tuple[str, ...],
    attrs: tuple[str, ...],
    xla: bool,
    gradient: bool,
    out: Path,
    tree: Path | None,
    rev: str | None,
    as_json: bool,
) -> None:
    """Write a working set for a new op.

    Each output starts as a copy of the first input of its type, or else as zeros.

    \b
    Example:
      tfpatch new Twice --input "x: T" --attr "T: {float, double}" --gradient --out twice
    """
    op = design(name, kind, wrapper or kind, (inputs, outputs, attrs), xla, gradient)
    old = write.existing(out)
    found = write.with_op(old, op, out)
    try:
        root = find_root(tree, or_repository=rev is not None)
    except BadInput:
        if tree or rev:
            raise
        output.note("with no --tree, whether TensorFlow already has this name is not checked")
    else:
        _refuse_if_taken(write.with_op(None, op, out), name, root, rev)
    if old:
        written = set_files.update(out, old.contents, found.contents)
    else:
        set_files.create(out, found.contents)
        written = sorted(found.contents)
    if as_json:
        output.document(
            {"name": found.name, "op": name, "path": str(out.resolve()), "files": written}
        )
    else:
        click.echo(
            "".join(f"  {out / path}\n" for path in written)
            + f"Wrote {name} to the set {found.name}."
        )


def _refuse_if_taken(found: PatchSet, name: str, root: Path, rev: str | None) -> None:
    if rev:
        result = check_planned([found], RevisionTree(root, rev), History(root))
    else:
        with access.opened(root, output.note) as checkout:
            result = check_planned([found], checkout.disk, History(root))
    if result.errors:
        clashes = [
            finding for finding in result.errors if finding.code.endswith("-twice")
        ] or result.errors
        problems = [finding.cause.removeprefix(f"{found.name}: ") for finding in clashes]
        raise Refused(
            f"{name} does not fit this TensorFlow; nothing was written",
            problems=problems,
            hint="Choose another name.",
        )
