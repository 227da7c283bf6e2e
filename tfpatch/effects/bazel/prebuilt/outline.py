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
    inputs: Inputs  # the folders and files that it was read from

    def is_current(self) -> bool:
        """Tell whether the tree has stayed untouched since the outline was read."""
        return not self.inputs.changed_meanwhile and not self.inputs.touched()


def of_tree(root: Path, *, vendored: Collection[str], record_path: Path) -> Outline:
    """Read a tree's outline, unless the record still holds.

    `vendored` names the repositories that lie inside the tree.
    """
    record = Record(record_path, key=(root, sorted(vendored)))
    remembered = record.load()
    if remembered:
        digest, written_loads = remembered.value
        loads = {Label.parse(file): set(symbols) for file, symbols in written_loads.items()}
        return Outline(digest=digest, outside_loads=loads, inputs=remembered.inputs)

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
    real_folders: set[str] = set()
    # Bazel follows links to folders, so a package may lie outside the tree.
    for folder, subfolders, names in os.walk(root, followlinks=True):
        inputs.add([folder])
        real_folder = os.path.realpath(folder)
        digest.update(os.fsencode(f"{folder}\0{real_folder}\0"))
        if real_folder in real_folders:  # a second way to it, or a loop
            subfolders.clear()
            continue
        real_folders.add(real_folder)

        # This also keeps the walk out of the others.
        subfolders[:] = sorted(name for name in subfolders if _may_hold_sources(folder, name))
        names.sort()
        digest.update(os.fsencode("\0".join([*names, *subfolders, ""])))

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
    return Outline(digest=digest.hexdigest(), outside_loads=loads, inputs=inputs)


def _may_hold_sources(parent: str, name: str) -> bool:
    if name.startswith(".") or name == "__pycache__":
        return False
    # A build leaves links to its outputs, such as bazel-bin.
    return not (name.startswith("bazel-") and os.path.islink(os.path.join(parent, name)))
