"""Finding the file that a diff was made on."""

import contextlib
from functools import partial

from tfpatch.ground.system.errors import BadInput, Misfit
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff import hunks
from tfpatch.ground.text.diff.gitdiff import blob_id
from tfpatch.ground.text.diff.hunks import ADDED, Placement
from tfpatch.ground.text.diff.patchfile import FileDiff
from tfpatch.ground.text.placement import matching
from tfpatch.model.layout import versions
from tfpatch.model.sets.model import Patch, PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.view import Tree
from tfpatch.plan.planning import patch_paths


def has_id(data: bytes, wanted: str) -> bool:
    """Whether a diff's blob id names this file, as it is or with LF line ends."""
    return bool(wanted) and any(
        blob_id(form).startswith(wanted) for form in (data, plain_text.with_lf(data))
    )


def placements(old: bytes, file: FileDiff) -> list[Placement]:
    """Where the hunks are in the old file. A `base` can be wrong, so only a blob id is trusted."""
    if has_id(old, file.old_id):
        return matching.on_original(old, file.hunks)
    return matching.forward(file.new_name or file.old_name or "", old, file.hunks)


class OldFiles:
    def __init__(
        self, patch_set: PatchSet, history: History, default_base: Tree | None = None
    ) -> None:
        """`default_base` stands in where a patch names none that the repository has."""
        self._default_base = default_base
        self._patches = patch_set.patches
        self._history = history
        # A later patch of a series was made on an earlier one's result, which no repository need have.
        self._results: dict[str, bytes] = {}
        self._makers = {
            file.new_id[:7]: file
            for p in self._patches
            for d in p.diffs
            for file in d.files
            if file.new_id
        }

    def base(self, patch: Patch) -> Tree | None:
        tree = self._history.tree(patch.base) or self._default_base
        with contextlib.suppress(BadInput):
            return tree if tree and versions.release(tree) else None
        return None

    def patched(self, data: bytes, file: FileDiff) -> bytes:
        return hunks.apply(data, placements(data, file))

    def find(self, patch: Patch, file: FileDiff, path: str) -> bytes | None:
        """A version of the file that the hunks fit: the blob that the diff names, or else that of the base."""
        for search in (partial(self._blob, file.old_id), partial(self._at_base, patch, file, path)):
            with contextlib.suppress(Misfit):
                if (data := search()) is not None:
                    self.patched(data, file)
                    return data
        return None

    def _blob(self, wanted: str) -> bytes | None:
        chain: list[FileDiff] = []
        while (data := self._results.get(wanted) or self._history.blob(wanted)) is None:
            maker = self._makers.get(wanted[:7])
            if not maker or any(maker is other for other in chain):
                return None
            chain.append(maker)
            if maker.old_name is None:
                data = b""
                break
            wanted = maker.old_id
        for maker in reversed(chain):
            data = self.patched(data, maker)
            if not blob_id(data).startswith(maker.new_id):
                return None
            self._results[maker.new_id] = data
        return data

    def _at_base(self, patch: Patch, file: FileDiff, path: str) -> bytes | None:
        """The base's file, with the diffs before this one that serve the base's release."""
        base = self.base(patch)
        if not base:
            return None
        found, release = base.read(path), versions.release(base)
        data = found.data if found else None
        for earlier in (
            other for other in self._patches if other is patch or other.serves(release)
        ):
            for diff in (
                d for d in earlier.diffs if any((f.new_name or "").endswith(path) for f in d.files)
            ):
                for other, _, new in patch_paths.resolve(diff, earlier.strip, base, None):
                    if other is file:
                        return data
                    if new == path and (
                        data is not None or not any(h.side(without=ADDED) for h in other.hunks)
                    ):
                        with contextlib.suppress(
                            Misfit
                        ):  # it may have been made for a later release
                            data = self.patched(data or b"", other)
            if earlier is patch:
                break
        return data
