"""How the time and memory of `apply` grow with the size of a set, in the sample tree."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from packaging.version import Version

from benchmarks import generated_sets
from benchmarks.timing import TFPATCH, peak_megabytes
from tfpatch.effects.sample.write import write_sample

TABLE_HEAD = "| `apply` of | Time | Memory |\n|---|---|---|"


def lines(scratch: Path) -> Iterator[str]:
    """Yield a line of the table for each size of set."""
    tree = scratch / "sample"
    for count in (30, 300, 3000):
        folder = scratch / f"patches{count}"
        _write_fresh_sample(tree)
        generated_sets.write_series(folder, count=count, tree=tree)
        yield _measure(folder, tree, size=f"{count:,} patches")
    for count in (1, 10, 100):
        folder = scratch / f"ops{count}"
        _write_fresh_sample(tree)
        generated_sets.write_ops(folder, count=count)
        yield _measure(folder, tree, size="1 op" if count == 1 else f"{count} ops")


def _write_fresh_sample(tree: Path) -> None:
    shutil.rmtree(tree, ignore_errors=True)
    write_sample(tree, "2.16", Version("7.7.1"))


def _measure(folder: Path, tree: Path, *, size: str) -> str:
    started = time.perf_counter()
    megabytes = peak_megabytes(TFPATCH, "apply", folder, "--tree", tree)
    seconds = time.perf_counter() - started
    return f"| {size} | {seconds:.2f} s | {megabytes:.0f} MB |"
