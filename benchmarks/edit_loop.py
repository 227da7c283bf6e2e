"""The time from an edit of a kernel to the tests' verdict."""

import json
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.timing import TFPATCH, Peer, Row, environment, median_seconds, run
from tfpatch.effects.addon import toolchain
from tfpatch.effects.wheel import probe
from tfpatch.model.sets import locations

_KERNEL = "files/tensorflow/core/user_ops/x_zero_out_op.cc"
_GUIDES_TEST = """\
import tensorflow as tf

class ZeroOutTest(tf.test.TestCase):
  def testZeroOut(self):
    module = tf.load_op_library("./zero_out.so")
    self.assertAllEqual(module.x_zero_out([5, 4, 3]), [0, 0, 0])

tf.test.main()
"""


def rows(python: str, *, scratch: Path) -> Iterator[Row]:
    """Time `try` and `try --watch` with each compiler, beside the steps of TensorFlow's guide."""
    folder = scratch / "user_ops"
    shutil.copytree(locations.bundled_folder() / "user_ops", folder)
    kernel = folder / _KERNEL
    original = kernel.read_text()

    def edit() -> None:
        # Each edit is new, so that no cache has its object.
        kernel.write_text(f"{original}\nlong Edited() {{ return {time.time_ns()}; }}\n")

    guide = _official_guide(kernel, python, edit=edit, scratch=scratch)
    for compiler in _compilers():
        name = Path(compiler).name
        command = [TFPATCH, "try", str(folder), "--python", python, "--compiler", compiler]
        run(*command)  # the first run precompiles the headers
        yield Row(
            work=f"`try` with {name}",
            seconds=median_seconds(partial(run, *command), runs=3, before_each=edit),
            peer=guide,
            target_ratio=0.5,
        )
        yield Row(
            work=f"`try --watch` with {name}",
            seconds=seconds_when_watching(command, edit=edit),
            peer=guide,
            target_ratio=None if compiler == "g++" else 0.1,
        )


def _compilers() -> list[str]:
    """Return g++, which the guide uses, and clang if there is one."""
    preferred = toolchain.find(None)
    if preferred.is_clang:
        return ["g++", preferred.command[0]]
    return ["g++"]


def _official_guide(kernel: Path, python: str, *, edit: Callable[[], None], scratch: Path) -> Peer:
    """Time the loop that TensorFlow's guide "Create an op" describes."""
    wheel = probe.probe(python)
    (scratch / "guide_test.py").write_text(_GUIDES_TEST)
    flags = [f"-I{wheel.includes[0]}", *wheel.compile_flags, *wheel.link_flags[:2], "-O2"]

    def compile_and_test() -> None:
        run("g++", "-shared", kernel, "-o", "zero_out.so", "-fPIC", *flags, cwd=scratch)
        run(python, "guide_test.py", cwd=scratch)

    seconds = median_seconds(compile_and_test, runs=3, before_each=edit)
    return Peer(name="the official guide: g++, then Python", seconds=seconds)


def seconds_when_watching(command: list[str], *, edit: Callable[[], None]) -> float:
    """Time a running `try --watch`, which prints one line of JSON for each verdict."""
    with subprocess.Popen(
        [*command, "--watch", "--json"],
        env=environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as watcher:

        def wait_for_verdict() -> None:
            assert watcher.stdout
            report = json.loads(watcher.stdout.readline())
            assert report["result"] == "passed"

        try:
            wait_for_verdict()  # of the run with which it starts
            return median_seconds(wait_for_verdict, runs=5, before_each=edit)
        finally:
            watcher.terminate()
