"""What an installed TensorFlow needs from a compiler. Asked once, since importing it takes seconds."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tfpatch.errors import BadInput, EnvironmentFault
from tfpatch.wheel import cache

INSIDE = Path(__file__).parent / "inside"


@dataclass(frozen=True)
class Wheel:
    python: str
    version: str
    package: str  # the path of its __init__.py
    includes: list[str]
    compile_flags: list[str]
    link_flags: list[str]
    has_xla_headers: bool
    ops: list[str]


def probe(python: str) -> Wheel:
    found = shutil.which(python)
    if not found:
        raise BadInput(f"{python} is not a Python that can be run")
    python = os.path.abspath(found)  # not resolved: a virtual environment's Python is a symlink
    record = cache.folder("probes") / f"{cache.key(python, (INSIDE / 'describe.py').read_bytes())}.json"
    try:
        facts = json.loads(record.read_bytes())
        if facts.pop("stamp") == os.stat(facts["package"]).st_mtime_ns:
            return Wheel(python, **facts)
    except (OSError, ValueError, KeyError):
        pass
    done = subprocess.run([python, INSIDE / "describe.py"], capture_output=True, text=True, errors="replace")
    try:
        facts = json.loads(done.stdout.splitlines()[-1])
    except (IndexError, ValueError):
        raise EnvironmentFault(
            f"{python} cannot import TensorFlow",
            problems=done.stderr.strip().splitlines()[-3:],
            hint="Install TensorFlow there, or leave out --python and let tfpatch install it.",
        ) from None
    record.write_text(json.dumps({**facts, "stamp": os.stat(facts["package"]).st_mtime_ns}))
    return Wheel(python, **facts)
