"""From an edit of a kernel to the tests' verdict."""

import json
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import TFPATCH, Row, median, run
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


def rows(scratch: Path, python: str) -> Iterator[Row]:
    folder = shutil.copytree(locations.bundled_folder() / "user_ops", scratch / "user_ops")
    original = (folder / _KERNEL).read_text()

    def edit() -> None:
        (folder / _KERNEL).write_text(f"{original}\nlong Edited() {{ return {time.time_ns()}; }}\n")

    wheel = probe.probe(python)
    (scratch / "guide_test.py").write_text(_GUIDES_TEST)
    flags = [f"-I{wheel.includes[0]}", *wheel.compile_flags, *wheel.link_flags[:2], "-O2"]

    def as_in_the_guide() -> None:
        run("g++", "-shared", folder / _KERNEL, "-o", "zero_out.so", "-fPIC", *flags, cwd=scratch)
        run(python, "guide_test.py", cwd=scratch)

    peer = "the official guide: g++, then Python", median(as_in_the_guide, 3, edit)
    preferred = toolchain.find(None)
    for compiler in dict.fromkeys(["g++", preferred.command[0] if preferred.is_clang else "g++"]):
        command = [TFPATCH, "try", str(folder), "--python", python, "--compiler", compiler]
        name = Path(compiler).name
        run(*command)
        yield Row(f"`try` with {name}", median(lambda c=command: run(*c), 3, edit), *peer, 0.5)  # type: ignore[misc]
        with subprocess.Popen(
            [*command, "--watch", "--json"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as child:

            def verdict(child: "subprocess.Popen[bytes]" = child) -> None:
                assert child.stdout and json.loads(child.stdout.readline())["result"] == "passed"

            verdict()
            seconds = median(verdict, 5, edit)
            child.terminate()
        yield Row(f"`try --watch` with {name}", seconds, *peer, None if compiler == "g++" else 0.1)
