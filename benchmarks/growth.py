"""How time and memory grow with the input, in the sample tree."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from packaging.version import Version

from benchmarks.timing import TFPATCH, peak_megabytes
from tfpatch.effects.authoring import set_files
from tfpatch.effects.authoring.new import design, write
from tfpatch.effects.sample.write import write_sample


def _series(folder: Path, tree: Path, count: int) -> None:
    """Ten patches for each file, each with its own hunk."""
    folder.mkdir()
    for number in range(count):
        path, line = f"tensorflow/file{number // 10}.cc", number % 10 * 10 + 1
        (tree / path).write_text("".join(f"int line{n};\n" for n in range(1, 101)))
        hunk = f"@@ -{line},3 +{line},3 @@\n int line{line};\n-int line{line + 1};\n+long changed;\n int line{line + 2};\n"
        (folder / f"{number}.patch").write_text(f"--- a/{path}\n+++ b/{path}\n{hunk}")
    (folder / "series").write_text("".join(f"{number}.patch\n" for number in range(count)))


def _ops(folder: Path, tree: Path, count: int) -> None:
    found = None
    for number in range(count):
        op = design.design(
            f"Op{number}Of", "standard", "standard", ((), (), ()), has_xla=True, has_gradient=True
        )
        found = write.with_op(found, op, folder)
    assert found
    set_files.create(folder, found.contents)


def lines(scratch: Path) -> Iterator[str]:
    for noun, make, counts in (("patches", _series, (30, 300, 3000)), ("ops", _ops, (1, 10, 100))):
        for count in counts:
            tree, folder = scratch / "sample", scratch / f"{noun}{count}"
            shutil.rmtree(tree, ignore_errors=True)
            write_sample(tree, "2.16", Version("7.7.1"))
            make(folder, tree, count)
            started = time.perf_counter()
            memory = peak_megabytes(TFPATCH, "apply", folder, "--tree", tree)
            size = f"{count:,} {noun.removesuffix('s' * (count == 1))}"
            yield f"| {size} | {time.perf_counter() - started:.2f} s | {memory:.0f} MB |"
