"""The older versions of files that a repository holds, for patches that were made on one."""

import re
from pathlib import Path
from typing import Self

from tfpatch.ground.system import git
from tfpatch.ground.system.errors import BadInput
from tfpatch.model.tree.revision import RevisionTree

# The `index` line of a patch has an id, or the start of one. Nothing else may reach git.
_BLOB_ID = "[0-9a-f]{7,}"


class History:
    """The history of the repository at a folder. With no folder or repository, it is empty.

    git starts only when it is asked something. `close`, or the end of a `with` block, ends it.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self._folder: Path | None = None
        self._objects: git.Objects | None = None
        self._trees: dict[str, RevisionTree | None] = {}
        if folder and _is_repository(folder):
            self._folder = folder
            self._objects = git.Objects(folder)

    def blob(self, blob_id: str) -> bytes | None:
        """Return the contents of the file with this id, if the repository has it."""
        if not (self._objects and re.fullmatch(_BLOB_ID, blob_id)):
            return None
        return self._objects.read(f"{blob_id}^{{blob}}")

    def tree(self, revision: str | None) -> RevisionTree | None:
        """Return a view of a revision, if the repository has it."""
        if not (revision and self._folder):
            return None
        if revision not in self._trees:
            try:
                self._trees[revision] = RevisionTree(self._folder, revision)
            except BadInput:
                self._trees[revision] = None
        return self._trees[revision]

    def close(self) -> None:
        """End the git processes that have been started. A later question starts them again."""
        for reader in (self._objects, *self._trees.values()):
            if reader:
                reader.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def _is_repository(folder: Path) -> bool:
    is_bare = (folder / "HEAD").is_file()
    return is_bare or git.find_repository(folder) is not None
