"""What an installed TensorFlow needs from a compiler. Asked once, since importing it takes seconds."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.version import Version

from tfpatch.ground.system import cache, progress
from tfpatch.ground.system.errors import BadInput, EnvironmentFault
from tfpatch.model.layout import versions

INSIDE = Path(__file__).parent / "inside"
_STAND_INS = Path(__file__).parent / "stand_ins"


@dataclass(frozen=True)
class Wheel:
    python: str
    version: str
    package: str  # the path of its __init__.py
    includes: list[str]
    compile_flags: list[str]
    link_flags: list[str]
    libraries: list[str]  # the files that those flags link
    has_xla_headers: bool
    has_cuda: bool
    ops: list[str]  # all that it registers
    user_ops_module: str  # the generated one

    @property
    def release(self) -> Version:
        """The wheel's version without a suffix such as `rc1`, as a tree would state it."""
        return versions.plain(Version(self.version))


def _wheel(python: str, facts: dict[str, Any]) -> Wheel:
    lacks_llvm = facts["version"].startswith("2.19.") and facts["has_xla_headers"]
    return Wheel(
        python, **{**facts, "includes": facts["includes"] + [str(_STAND_INS)] * lacks_llvm}
    )


def own_python() -> str | None:
    """An interpreter at hand that has TensorFlow: this one, or the one on PATH."""
    own = importlib.util.find_spec("tensorflow")
    if (
        own and own.origin and "site-packages" in own.origin
    ):  # not a checkout that happens to be on the path
        return sys.executable
    python = shutil.which("python3")
    asks = (
        "import importlib.util as u, sys; sys.path.pop(0); sys.exit(not u.find_spec('tensorflow'))"
    )
    return (
        python
        if python and not subprocess.run([python, "-c", asks], capture_output=True).returncode
        else None
    )


def probe(python: str) -> Wheel:
    found = shutil.which(python)
    if not found:
        raise BadInput(f"{python} is not a Python that can be run")
    python = os.path.abspath(found)  # not resolved: a virtual environment's Python is a symlink
    record = (
        cache.folder("probes") / f"{cache.key(python, (INSIDE / 'describe.py').read_bytes())}.json"
    )
    try:
        facts = json.loads(record.read_bytes())
        if facts.pop("stamp") == os.stat(facts["package"]).st_mtime_ns:
            return _wheel(python, facts)
    except (OSError, ValueError, KeyError):
        pass
    with progress.step("importing TensorFlow, to learn how to compile for it (once)"):
        done = subprocess.run(
            [python, INSIDE / "describe.py"], capture_output=True, text=True, errors="replace"
        )
    try:
        facts = json.loads(done.stdout.splitlines()[-1])
    except (IndexError, ValueError):
        raise EnvironmentFault(
            f"{python} cannot import TensorFlow",
            problems=done.stderr.strip().splitlines()[-3:],
            hint="Install TensorFlow there, or leave out --python and let tfpatch install it.",
        ) from None
    record.write_text(json.dumps({**facts, "stamp": os.stat(facts["package"]).st_mtime_ns}))
    return _wheel(python, facts)
