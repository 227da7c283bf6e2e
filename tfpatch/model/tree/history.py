"""What a repository knows of older versions, for patches that were made on one."""

import functools
import re
from pathlib import Path

from tfpatch.ground.system import git
from tfpatch.ground.system.errors import BadInput
from tfpatch.model.tree.revision import RevisionTree


class History:
    """With no folder, or none that git knows, it has no answers. git starts only when asked."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = (
            folder
            if folder and (git.find_repository(folder) or (folder / "HEAD").is_file())
            else None
        )
        self._trees: dict[str, RevisionTree | None] = {}

    @functools.cached_property
    def _objects(self) -> git.Objects | None:
        return git.Objects(self._folder) if self._folder else None

    def blob(self, blob_id: str) -> bytes | None:
        return (
            self._objects.read(f"{blob_id}^{{blob}}")
            if re.fullmatch("[0-9a-f]{7,}", blob_id) and self._objects
            else None
        )

    def tree(self, revision: str | None) -> RevisionTree | None:
        if not (revision and self._folder):
            return None
        if revision not in self._trees:
            try:
                self._trees[revision] = RevisionTree(self._folder, revision)
            except BadInput:
                self._trees[revision] = None
        return self._trees[revision]
