"""Finding the file that a diff was made on.

Only the old file tells for certain which function or rule a hunk was meant for. It is looked for
by the blob id in the diff's `index` line, and then in the patch's `base`. Either way, the earlier
patches of the series may have to be applied first: their results are in no repository.
"""

import contextlib
from collections.abc import Iterator

from tfpatch.ground.system.errors import BadInput, Misfit
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff import hunk_placer, hunks
from tfpatch.ground.text.diff.gitdiff import blob_id
from tfpatch.ground.text.diff.hunks import Placement
from tfpatch.ground.text.diff.patchfile import FileDiff
from tfpatch.model.layout import versions
from tfpatch.model.sets.model import Patch, PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.view import Tree
from tfpatch.plan.planning import patch_paths
from tfpatch.plan.planning.patch_paths import ResolvedDiff

_SHORTEST_ID = 7  # two patches of a series may shorten one id to different lengths


def has_id(data: bytes, stated_id: str) -> bool:
    """Tell whether a diff's blob id names these contents, as they are or with LF line endings.

    git may check a file out with CRLF, and still store it with LF.
    """
    if not stated_id:
        return False
    if blob_id(data).startswith(stated_id):
        return True
    return b"\r" in data and blob_id(plain_text.with_lf(data)).startswith(stated_id)


def place_in_old_file(old: bytes, file_diff: FileDiff) -> list[Placement]:
    """Find where a diff's hunks are in its old file. Raises Misfit."""
    if has_id(old, file_diff.old_id):
        return hunk_placer.on_original(old, file_diff.hunks)

    from tfpatch.ground.text.placement import matching  # slow, and needless if every id fits

    # A `base` can be wrong, so with no blob id to vouch for the file, the headings must agree.
    name = file_diff.new_name or file_diff.old_name or ""
    return matching.under_headings(name, old, file_diff.hunks)


def _patched(old: bytes, file_diff: FileDiff) -> bytes:
    return hunks.apply(old, place_in_old_file(old, file_diff))


class OldFiles:
    """The old files of one set's patches."""

    def __init__(
        self,
        patch_set: PatchSet,
        history: History,
        default_base: Tree | None = None,
        *,
        is_for_tensorflow: bool = True,
    ) -> None:
        """`default_base` stands in where a patch names no base that the repository has."""
        self._patches = patch_set.patches
        self._history = history
        self._default_base = default_base
        self._is_for_tensorflow = is_for_tensorflow
        self._rebuilt_blobs: dict[str, bytes] = {}  # by id, as the diff that made each gives it

        self._diffs_by_result: dict[str, FileDiff] = {}  # by the start of their new id
        for patch in self._patches:
            for diff in patch.diffs:
                for file_diff in diff.files:
                    if file_diff.new_id:
                        self._diffs_by_result[file_diff.new_id[:_SHORTEST_ID]] = file_diff

    def base(self, patch: Patch) -> Tree | None:
        """Return the tree that a patch was made on, if it is at hand and of the same project."""
        tree = self._history.tree(patch.base) or self._default_base
        if not tree:
            return None
        try:
            release = versions.release_or_other(tree)
        except BadInput:
            return None
        # A tarball may be unpacked in a packager's repository, whose tags are named alike.
        if self._is_for_tensorflow and release == versions.OTHER_PROJECT:
            return None
        return tree

    def find(self, patch: Patch, file_diff: FileDiff, path: str) -> bytes | None:
        """Find a version of the file that a diff's hunks fit.

        That is the blob that the diff names, or else the file at `path` in the patch's base.
        """
        with contextlib.suppress(Misfit):
            old = self._blob(file_diff.old_id)
            if old is not None:
                place_in_old_file(old, file_diff)
                return old
        with contextlib.suppress(Misfit):
            old = self._from_base(patch, file_diff, path)
            if old is not None:
                place_in_old_file(old, file_diff)
                return old
        return None

    def _blob(self, wanted_id: str) -> bytes | None:
        """Get a blob from the repository, or rebuild it with the diffs of the set that made it."""
        # Go back from diff to diff, to a blob that is at hand or to the file's creation.
        chain: list[FileDiff] = []
        data = self._blob_at_hand(wanted_id)
        while data is None:
            maker = self._diffs_by_result.get(wanted_id[:_SHORTEST_ID])
            # A series that makes a change and takes it back leads in a circle.
            if maker is None or any(maker is earlier for earlier in chain):
                return None
            chain.append(maker)
            if maker.old_name is None:
                data = b""
            else:
                wanted_id = maker.old_id
                data = self._blob_at_hand(wanted_id)

        for maker in reversed(chain):
            data = _patched(data, maker)
            if not blob_id(data).startswith(maker.new_id):
                return None  # the diff was edited by hand
            self._rebuilt_blobs[maker.new_id] = data
        return data

    def _blob_at_hand(self, wanted_id: str) -> bytes | None:
        return self._rebuilt_blobs.get(wanted_id) or self._history.blob(wanted_id)

    def _from_base(self, patch: Patch, file_diff: FileDiff, path: str) -> bytes | None:
        """Take the base's file, and apply the set's diffs of it that come before this one."""
        base = self.base(patch)
        if not base:
            return None
        file = base.read(path)
        data = file.data if file else None

        for earlier in self._diffs_up_to(patch, path, base):
            if earlier.file_diff is file_diff:
                break
            needs_the_file = any(hunk.old_lines for hunk in earlier.file_diff.hunks)
            if earlier.new_path != path or (data is None and needs_the_file):
                continue
            # One that does not fit may have been made for a later release.
            with contextlib.suppress(Misfit):
                data = _patched(data or b"", earlier.file_diff)
        return data

    def _diffs_up_to(self, last_patch: Patch, path: str, base: Tree) -> Iterator[ResolvedDiff]:
        """Yield the diffs that may be of this path, in the patches that serve the base."""
        release = versions.release_or_other(base)
        for patch in self._patches:
            if patch is not last_patch and not patch.serves(release):
                continue
            for diff in patch.diffs:
                # Finding a message's strip level reads the tree, so the names are sifted first.
                new_names = [file_diff.new_name or "" for file_diff in diff.files]
                if any(name.endswith(path) for name in new_names):
                    yield from patch_paths.resolve(diff, patch.strip, tree=base, base=None)
            if patch is last_patch:
                return
