"""Work on real TensorFlow trees. A checkout that is given may be changed, and is then put back."""

import json
import shlex
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import generated_sets
from benchmarks.timing import TFPATCH, Peer, Row, median_seconds, peak_megabytes, run
from tfpatch.effects.bazel import tool
from tfpatch.effects.bazel.prebuilt.bazels import bazel_in
from tfpatch.effects.bazel.prebuilt.repository import label_for
from tfpatch.ground.system import cache
from tfpatch.ground.text.starlark.labels import Label

_QUILT_HAD_NOTHING_TO_DO = 2
_BAZEL_PARTLY_SUCCEEDED = 3  # as a query does where a package needs the network


def require_clean(tree: Path) -> None:
    changed_files = run("git", "status", "--porcelain", cwd=tree)
    status = json.loads(run(TFPATCH, "status", "--json", cwd=tree))
    if changed_files or status["sets"]:
        sys.exit(f"{tree} has changes; give a clean checkout")


def series(tree: Path, folder: Path) -> Iterator[Row]:
    """Time `apply` of a quilt series, with and without the check, beside quilt."""
    require_clean(tree)
    quilt = _quilt(tree, folder)
    revert = partial(run, TFPATCH, "revert", cwd=tree)
    for verb in ("apply", "apply --no-check"):
        command = [TFPATCH, *verb.split(), str(folder), "--tree", str(tree)]
        seconds = median_seconds(partial(run, *command), runs=11, before_each=revert)
        revert()
        megabytes = peak_megabytes(*command)
        revert()
        yield Row(
            work=f"`{verb}` of the series",
            seconds=seconds,
            megabytes=megabytes,
            peer=quilt,
            target_ratio=0.5,
        )


def _quilt(tree: Path, folder: Path) -> Peer:
    variables = {"QUILT_PATCHES": str(folder)}
    # "--quiltrc -" keeps the user's settings out.
    quilt = partial(run, "quilt", "--quiltrc", "-", cwd=tree, variables=variables)
    push = partial(quilt, "push", "-aq")
    pop = partial(quilt, "pop", "-afq", allowed_status=_QUILT_HAD_NOTHING_TO_DO)
    seconds = median_seconds(push, runs=11, before_each=pop)
    pop()
    shutil.rmtree(tree / ".pc")
    return Peer(name="`quilt push -a`", seconds=seconds)


def many_ops(tree: Path, *, scratch: Path) -> Iterator[Row]:
    """Time the planning and checking of 10 ops and of 100. This writes nothing in the tree."""
    require_clean(tree)

    def seconds_for(count: int) -> float:
        folder = scratch / f"dry-run-ops{count}"
        generated_sets.write_ops(folder, count=count)
        dry_run = partial(run, TFPATCH, "apply", "--dry-run", folder, "--tree", tree)
        return median_seconds(dry_run, runs=3)

    ten_ops = Peer(name="the same of 10 ops", seconds=seconds_for(10))
    yield Row(work="`apply --dry-run` of 10 ops", seconds=ten_ops.seconds, target_seconds=2)
    yield Row(
        work="`apply --dry-run` of 100 ops", seconds=seconds_for(100), peer=ten_ops, target_ratio=4
    )


def applied_sets(tree: Path) -> Iterator[Row]:
    """Time the verbs that are run again and again in a tree that has the bundled sets."""
    require_clean(tree)
    apply = partial(run, TFPATCH, "apply", "--mode", "all", cwd=tree)
    status = partial(run, TFPATCH, "status", cwd=tree)
    import_click = partial(run, sys.executable, "-c", "import click")
    bazel = bazel_in(cache.folder("prebuilt", cache.key(tree)), tool.find(None, tree))
    apply()
    try:
        start_up = Peer(
            name='`python -c "import click"`', seconds=median_seconds(import_click, runs=21)
        )
        for work, command in (("`status`", status), ("`apply` with nothing to do", apply)):
            yield Row(work=work, seconds=median_seconds(command, runs=21), peer=start_up)
        yield _idle_prebuilt_test(tree, bazel)
        yield _check(tree, bazel)
    finally:
        run(TFPATCH, "revert", cwd=tree)
        bazel.capture("shutdown")


def _run_bazel(bazel: tool.Bazel, *arguments: str) -> None:
    done = bazel.capture(*arguments)
    if done.returncode not in (0, _BAZEL_PARTLY_SUCCEEDED):
        sys.exit(f"bazel {shlex.join(arguments)} failed:\n{done.stderr[-2000:]}")


def _idle_prebuilt_test(tree: Path, bazel: tool.Bazel) -> Row:
    test = partial(run, TFPATCH, "bazel-test", "--prebuilt", "--json", cwd=tree)
    first_report = json.loads(test())  # this run builds everything
    labels = []
    for target in first_report["targets"]:
        label_in_tree = Label.parse(target["label"])
        labels.append(str(label_for(label_in_tree)))
    bazel_test = partial(_run_bazel, bazel, "test", "--keep_going", *labels)
    bazel_alone = Peer(name="the `bazel test` in it", seconds=median_seconds(bazel_test, runs=9))
    return Row(
        work="`bazel-test --prebuilt`, nothing changed",
        seconds=median_seconds(test, runs=9),
        peer=bazel_alone,
    )


def _check(tree: Path, bazel: tool.Bazel) -> Row:
    patterns = set()
    for label in run(TFPATCH, "targets", cwd=tree).split():
        package = label.partition(":")[0]
        patterns.add(f"{package}:all")
    query = partial(_run_bazel, bazel, "query", "--keep_going", " + ".join(sorted(patterns)))
    shut_down = partial(_run_bazel, bazel, "shutdown")
    cold_query = Peer(
        name="a cold `bazel query` of their packages",
        seconds=median_seconds(query, runs=3, before_each=shut_down),
    )
    shut_down()  # so that its server takes no time from the check
    check = partial(run, TFPATCH, "check", "--mode", "all", cwd=tree)
    return Row(
        work="`check` of the three sets",
        seconds=median_seconds(check, runs=5),
        peer=cold_query,
        target_ratio=1 / 3,
    )


def matrix(repository: Path, pins: Path | None, *, scratch: Path) -> Iterator[Row]:
    """Time `matrix` on each pinned release that the repository has, beside checking each out."""
    pins_options = ["--pins", str(pins)] if pins else []
    pinned = json.loads(run(TFPATCH, "pins", "--json", *pins_options))["releases"]
    available = run("git", "tag", cwd=repository).split()
    command = [TFPATCH, "matrix", "--mode", "all", "--tree", str(repository), *pins_options]
    tags = []
    for pin in pinned:
        if pin["tag"] in available:
            tags.append(pin["tag"])
            command += ["--release", pin["tag"]]

    clone = scratch / "clone"
    run("git", "clone", "--quiet", "--shared", "--no-checkout", repository, clone)

    def check_out_each() -> None:
        for tag in tags:
            run("git", "checkout", "--quiet", "--force", tag, cwd=clone)

    checkouts = Peer(name="`git checkout` of each", seconds=median_seconds(check_out_each, runs=1))
    yield Row(
        work=f"`matrix` of the three sets on {len(tags)} releases",
        seconds=median_seconds(partial(run, *command), runs=1),
        peer=checkouts,
        target_ratio=0.5,
    )
