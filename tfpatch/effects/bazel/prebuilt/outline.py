"""What Bazel's loading of a tree depends on: its Starlark files, and the names of all others.

The names count because of globs. The contents of sources do not, so they can be edited for free.
"""

import hashlib
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from tfpatch.effects.bazel.prebuilt import support
from tfpatch.ground.system import progress
from tfpatch.ground.system.inputs import Inputs
from tfpatch.ground.system.records import Record
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.ops import roles


@dataclass(frozen=True, kw_only=True)
class Outline:
    """What the workspace and the queries need to know of a tree as a whole."""

    digest: str  # differs whenever the tree could load otherwise
    outside_loads: support.Loads


def of_tree(root: Path, *, vendored: Collection[str], record_path: Path) -> Outline:
    """Read a tree's outline, unless the record still holds.

    `vendored` names the repositories that lie inside the tree.
    """
    record = Record(record_path, key=(root, sorted(vendored)))
    remembered = record.load()
    if remembered:
        digest, written_loads = remembered.value
        loads = {Label.parse(file): set(symbols) for file, symbols in written_loads.items()}
        return Outline(digest=digest, outside_loads=loads)

    inputs = record.begin()
    outline = _read(root, vendored, inputs)
    written_loads = {str(file): sorted(symbols) for file, symbols in outline.outside_loads.items()}
    record.save([outline.digest, written_loads], inputs)
    return outline


@progress.step("reading the tree's BUILD files")
def _read(root: Path, vendored: Collection[str], inputs: Inputs) -> Outline:
    """Walk the tree, and add its folders and its Starlark files to `inputs`."""
    digest = hashlib.sha256()
    starlark_files = []
    for folder, subfolders, names in os.walk(root):
        # This also keeps the walk out of the others.
        subfolders[:] = sorted(filter(_may_hold_sources, subfolders))
        names.sort()
        inputs.add([folder])
        digest.update(os.fsencode("\0".join([folder, *names, *subfolders, ""])))

        for name in names:
            if not roles.is_build_file(name) and not roles.is_bzl(name):
                continue
            path = Path(folder, name)
            inputs.add([path])
            if path.is_file():  # and not a broken link
                data = path.read_bytes()
                starlark_files.append(data)
                digest.update(hashlib.sha256(data).digest())

    loads = support.outside_loads(starlark_files, vendored)
    return Outline(digest=digest.hexdigest(), outside_loads=loads)


def _may_hold_sources(folder_name: str) -> bool:
    return not folder_name.startswith(".") and folder_name != "__pycache__"
