"""Work on real TensorFlow trees. The checkouts that are given are changed, and put back."""

import json
import os
import re
import shlex
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.timing import TFPATCH, Row, median, peak_megabytes, run
from tfpatch.effects.bazel import tool
from tfpatch.effects.bazel.prebuilt.prepared import bazel_in, label_for
from tfpatch.ground.system import cache
from tfpatch.ground.text.starlark.labels import Label


def _require_clean(tree: Path) -> None:
    if (
        run("git", "status", "--porcelain", cwd=tree)
        or json.loads(run(TFPATCH, "status", "--json", cwd=tree))["sets"]
    ):
        sys.exit(f"{tree} has changes; give a clean checkout")


def series(tree: Path, folder: Path) -> Iterator[Row]:
    _require_clean(tree)
    apply, revert = (
        (TFPATCH, "apply", folder, "--tree", tree),
        partial(run, TFPATCH, "revert", cwd=tree),
    )
    os.environ["QUILT_PATCHES"] = str(folder)
    pop = partial(run, "quilt", "--quiltrc", "-", "pop", "-afq", cwd=tree, allowed=2)
    peer = median(partial(run, "quilt", "--quiltrc", "-", "push", "-aq", cwd=tree), 5, pop)
    pop()
    run("rm", "-r", tree / ".pc")
    for flags in ((), ("--no-check",)):
        seconds = median(partial(run, *apply, *flags), 5, revert)
        revert()
        memory = f", {peak_megabytes(*apply, *flags):.0f} MB"
        revert()
        yield Row(
            f"`{' '.join(('apply', *flags))}` of the series",
            seconds,
            "`quilt push -a`",
            peer,
            0.5,
            memory,
        )


def applied_sets(tree: Path) -> Iterator[Row]:
    _require_clean(tree)
    apply = partial(run, TFPATCH, "apply", "--mode", "all", cwd=tree)
    apply()
    try:
        peer = (
            '`python -c "import click"`',
            median(partial(run, sys.executable, "-c", "import click"), 21),
        )
        yield Row("`status`", median(partial(run, TFPATCH, "status", cwd=tree), 21), *peer, 3)
        yield Row("`apply` with nothing to do", median(apply, 21), *peer, 3)
        yield from _with_bazel(tree)
    finally:
        run(TFPATCH, "revert", cwd=tree)


def _with_bazel(tree: Path) -> Iterator[Row]:
    place = cache.folder("prebuilt", cache.key(tree))
    bazel = bazel_in(place, tool.find(None, tree))
    test = partial(run, TFPATCH, "bazel-test", "--prebuilt", "--json", cwd=tree)

    def checked(*arguments: str) -> None:
        if (done := bazel.capture(*arguments)).returncode not in (0, 3):
            sys.exit(f"bazel {shlex.join(arguments)} failed:\n{done.stderr[-2000:]}")

    try:
        built = [
            str(label_for(Label.parse(target["label"]))) for target in json.loads(test())["targets"]
        ]
        inner = median(partial(checked, "test", "--keep_going", *built), 9)
        yield Row(
            "`bazel-test --prebuilt`, nothing changed",
            median(test, 9),
            "the `bazel test` in it",
            inner,
            2,
        )
        labels = run(TFPATCH, "targets", cwd=tree).split()
        packages = " + ".join(sorted({re.sub(":.*", ":all", label) for label in labels}))
        cold = median(
            partial(checked, "query", "--keep_going", packages), 3, partial(checked, "shutdown")
        )
        checked("shutdown")
        check = median(partial(run, TFPATCH, "check", "--mode", "all", cwd=tree), 5)
        yield Row(
            "`check` of the three sets",
            check,
            "a cold `bazel query` of their packages",
            cold,
            1 / 3,
        )
    finally:
        bazel.capture("shutdown")


def matrix(scratch: Path, source: Path, pins: Path | None) -> Iterator[Row]:
    own_pins = ["--pins", pins] if pins else []
    held = run("git", "tag", cwd=source).split()
    tags = [
        p["tag"]
        for p in json.loads(run(TFPATCH, "pins", "--json", *own_pins))["releases"]
        if p["tag"] in held
    ]
    clone = scratch / "clone"
    run("git", "clone", "--quiet", "--shared", "--no-checkout", source, clone)
    visit = median(
        lambda: [run("git", "checkout", "--quiet", "--force", tag, cwd=clone) for tag in tags], 1
    )
    chosen = [word for tag in tags for word in ("--release", tag)]
    seconds = median(
        partial(run, TFPATCH, "matrix", "--mode", "all", "--tree", source, *own_pins, *chosen), 1
    )
    yield Row(
        f"`matrix` of the three sets on {len(tags)} releases",
        seconds,
        "`git checkout` of each",
        visit,
        0.5,
    )
