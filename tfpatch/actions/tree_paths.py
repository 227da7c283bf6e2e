"""Reading the paths of a checkout's files as a user types them."""

import os
from collections.abc import Collection
from pathlib import Path

from tfpatch.ground.system.errors import BadInput


def path_in_tree(root: Path, typed_path: str, *, expected: Collection[str] = ()) -> str:
    """Write a path as it is from the tree's root.

    It starts at the current folder if that leads into the tree, and otherwise at the root.
    One of the `expected` paths, which tfpatch has printed, means itself.
    """
    if typed_path in expected:
        return typed_path
    for start in (Path.cwd(), root):
        path = Path(os.path.normpath(start / typed_path))
        # A link in the tree means itself. Only a link from outside means what it leads to.
        as_named = path.parent.resolve() / path.name
        for candidate in (as_named, path.resolve()):
            if candidate.is_relative_to(root):
                return "/".join(candidate.relative_to(root).parts)
    raise BadInput(f"{typed_path} is not in {root}")
