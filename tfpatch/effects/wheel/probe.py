"""Learning how to compile against an installed TensorFlow.

Importing TensorFlow takes seconds, so the answer is kept until the installation changes.
"""

import functools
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

from tfpatch.effects.wheel import interpreters
from tfpatch.ground.system import cache, progress
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.system.records import Record
from tfpatch.model.layout import places, versions

INSIDE = Path(__file__).parent / "inside"  # the scripts that run in the wheel's own Python
_STAND_INS = Path(__file__).parent / "stand_ins"

# With `-c`, the current folder comes first on the path, and it may be TensorFlow's source.
_HAS_TENSORFLOW_SCRIPT = """
import importlib.util, sys
sys.path.pop(0)
sys.exit(not importlib.util.find_spec("tensorflow"))
"""
# These can make the same program import another TensorFlow.
_IMPORT_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONNOUSERSITE")


@dataclass(frozen=True, kw_only=True)
class Wheel:
    """An installed TensorFlow, and what it needs from a compiler."""

    python: str  # the interpreter that has it
    version: str
    package: str  # the path of its __init__.py
    includes: list[str]  # the folders of its headers
    compile_flags: list[str]  # they do not name those folders
    link_flags: list[str]
    libraries: list[str]  # the files that those flags link
    has_xla_headers: bool  # those of tf2xla, which an XLA kernel needs
    has_cuda: bool
    ops: list[str]  # the names of all that it registers
    user_ops_module: str  # the generated module that user_ops.py imports

    @property
    def release(self) -> Version:
        """The wheel's version without a suffix such as `rc1`, as a tree would state it."""
        return versions.plain(Version(self.version))

    def has_file(self, path: str) -> bool:
        """Whether the package holds the module, or the data, that has this path in a tree."""
        package_folder = Path(self.includes[0]).parent
        return os.path.isfile(package_folder / path.removeprefix(f"{places.TOP}/"))

    def header(self, include: str) -> bytes | None:
        """Return the header that the compiler finds for an include, if the wheel has one."""
        for folder in self.includes:
            path = os.path.join(folder, include)
            if os.path.isfile(path):
                return Path(path).read_bytes()
        return None

    def outside_folder(self, include: str) -> str | None:
        """Find the folder of an outside library, such as gemmlowp, that serves an include."""
        for folder in self._outside_folders:
            if os.path.isfile(os.path.join(folder, include)):
                return folder
        return None

    @functools.cached_property
    def _outside_folders(self) -> list[str]:
        libraries = Path(self.includes[0], "external")
        folders: list[Path] = []
        for pattern in ("*", "*/src", "*/include", "llvm-project/*/include"):
            folders += sorted(libraries.glob(pattern))
        return [str(folder) for folder in folders]


def own_python() -> str | None:
    """Return an interpreter at hand that has TensorFlow: this one, or the one on PATH."""
    spec = importlib.util.find_spec("tensorflow")
    # Anywhere else, it is a checkout that happens to be on the path.
    if spec and spec.origin and "site-packages" in spec.origin:
        return sys.executable

    python = shutil.which("python3")
    if python and interpreters.passes(python, _HAS_TENSORFLOW_SCRIPT):
        return python
    return None


def probe(python: str) -> Wheel:
    """Describe the TensorFlow that this Python imports."""
    program = interpreters.locate(python)
    key = (program, [os.environ.get(name) for name in _IMPORT_VARIABLES])
    record = Record(cache.folder("probes") / f"{cache.key(key)}.json", key=key, code=INSIDE)
    remembered = record.load()
    if remembered:
        return _wheel_of(program, remembered.value)

    inputs = record.begin()
    facts = _describe(program)
    # An installer replaces all of these. A package that was built again may keep its __init__.py.
    inputs.add([program, facts["package"], *facts["libraries"]])
    # Another TensorFlow may be installed earlier on the path, and hide this one.
    for folder in facts["search_path"]:
        inputs.add_lookups([f"{folder}/tensorflow", f"{folder}/tensorflow.py"])
    record.save(facts, inputs)
    return _wheel_of(program, facts)


def _describe(python: str) -> dict[str, Any]:
    """Run inside/describe.py, and return its answer."""
    with progress.step("importing TensorFlow, to learn how to compile for it (once)"):
        process = subprocess.run(
            [python, INSIDE / "describe.py"], capture_output=True, text=True, errors="replace"
        )
    try:
        facts: dict[str, Any] = json.loads(process.stdout.splitlines()[-1])
    except (IndexError, ValueError):
        raise EnvironmentFault(
            f"{python} cannot import TensorFlow",
            problems=process.stderr.strip().splitlines()[-3:],
            hint="Install TensorFlow there, or leave out --python and let tfpatch install it.",
        ) from None
    return facts


def _wheel_of(python: str, facts: dict[str, Any]) -> Wheel:
    """Make a Wheel of the answer of inside/describe.py."""
    includes = list(facts["includes"])
    # The XLA headers of 2.19 include two of LLVM's, which that wheel lacks.
    if facts["version"].startswith("2.19.") and facts["has_xla_headers"]:
        includes.append(str(_STAND_INS))
    return Wheel(
        python=python,
        version=facts["version"],
        package=facts["package"],
        includes=includes,
        compile_flags=facts["compile_flags"],
        link_flags=facts["link_flags"],
        libraries=facts["libraries"],
        has_xla_headers=facts["has_xla_headers"],
        has_cuda=facts["has_cuda"],
        ops=facts["ops"],
        user_ops_module=facts["user_ops_module"],
    )
