"""The time from a change to an existing kernel to the verdict of upstream's tests."""

import shutil
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.edit_loop import seconds_when_watching
from benchmarks.timing import TFPATCH, Peer, Row, median_seconds, run
from benchmarks.trees import require_clean
from tfpatch.effects.wheel import install
from tfpatch.ground.system.say import say_nothing
from tfpatch.model.layout import versions
from tfpatch.model.tree.folder import FolderTree

_KERNEL = "tensorflow/core/kernels/bucketize_op.cc"
_TEST = "tensorflow/python/kernel_tests/math_ops/bucketize_op_test.py"
_OPENING = "void Compute(OpKernelContext* context) override {\n"


def rows(tree: Path, *, scratch: Path) -> Iterator[Row]:
    """Time `try` on a patch and `try --watch` on an edit, beside the test alone on stock."""
    require_clean(tree)
    kernel = tree / _KERNEL
    original = kernel.read_text()
    patch = scratch / "fix.patch"

    def edit() -> None:
        # Each edit is new, so that no cache has its object.
        check = f"    CHECK_NE(context->input(0).NumElements(), {time.time_ns()});\n"
        kernel.write_text(original.replace(_OPENING, _OPENING + check))

    def write_patch() -> None:
        edit()
        patch.write_text(run("git", "diff", cwd=tree))
        kernel.write_text(original)

    try:
        write_patch()
        once = partial(run, TFPATCH, "try", patch, "--tree", tree, "--tests", _TEST)
        once()  # the first run installs the wheel, and compiles tfpatch's own part
        peer = _test_on_stock(tree, scratch=scratch)
        yield Row(
            work="`try` of a patch to Bucketize's kernel",
            seconds=median_seconds(once, runs=3, before_each=write_patch),
            peer=peer,
        )
        edit()
        watch = [TFPATCH, "try", "--tree", str(tree), "--tests", _TEST]
        yield Row(
            work="`try --watch`, after an edit to that kernel",
            seconds=seconds_when_watching(watch, edit=edit),
            peer=peer,
        )
    finally:
        kernel.write_text(original)


def _test_on_stock(tree: Path, *, scratch: Path) -> Peer:
    """Time the same test with no change, which is the least that any way to test one could take."""
    python = install.python_with(versions.release(FolderTree(tree)), say=say_nothing)
    test = shutil.copy(tree / _TEST, scratch)
    seconds = median_seconds(partial(run, python, test, cwd=scratch), runs=3)
    return Peer(name="its test alone, on the stock wheel", seconds=seconds)
