"""Bazel as a builder of a run: from its description to the targets of a ready workspace."""

from pathlib import Path
from typing import Any

from packaging.version import Version

from tfpatch.effects.bazel.applied_changes import AppliedChanges
from tfpatch.effects.bazel.prebuilt import outline, repository, workspace
from tfpatch.effects.bazel.prebuilt.prepared import Prepared
from tfpatch.effects.bazel.tool import Bazel
from tfpatch.effects.checkout import tree_record
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import cache
from tfpatch.ground.system.say import Say


def prepare(
    changes: AppliedChanges,
    *,
    bazel: Bazel,
    bazel_version: Version,
    wheel: Wheel,
    place: Path,
    say: Say,
) -> Prepared:
    """Write the workspace in `place`, where `bazel` runs, and check the sets' rules there."""
    vendored = changes.packages.vendored
    tree = outline.of_tree(changes.root, vendored=vendored, record_path=place / "outline.json")
    workspace.write(
        place,
        root=changes.root,
        vendored=vendored,
        outside_loads=tree.outside_loads,
        bazel_version=bazel_version,
    )

    say("checking the sets' rules with TensorFlow's own macros")

    def choose_targets() -> dict[str, Any]:
        # These are slow to import, and a run in which nothing has changed needs none of them.
        from tfpatch.effects.bazel.prebuilt import choosing
        from tfpatch.effects.bazel.prebuilt.graph import Queries

        queries = Queries(bazel, place / "queries", tree=tree, bazel_version=bazel_version)
        return choosing.choose(changes, wheel=wheel, queries=queries, say=say).as_document()

    document = tree_record.result_of(
        choose_targets,
        checkout=changes.checkout,
        path=place / "targets.json",
        # The outline and the version stand for Bazel's answers, as they do in `Queries`.
        key=(wheel, tree.digest, bazel_version),
        may_save=tree.is_current,
    )
    prepared = Prepared.from_document(document)
    if prepared.files:
        cache.mirror(place / repository.NAME, prepared.files)
    return prepared
