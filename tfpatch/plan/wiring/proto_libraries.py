"""The rule that gives an op's new protos their libraries.

It only makes edits. The checks in building.py and dep_lists.py cover the result.
"""

import posixpath
from collections.abc import Sequence

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text.starlark.buildifier import Value
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import naming, places, protos
from tfpatch.model.layout.packages import within
from tfpatch.plan.draft import Draft
from tfpatch.plan.wiring import kernel_targets
from tfpatch.plan.wiring.building import SourcesAreBuilt
from tfpatch.plan.wiring.by_hand import is_wired_by_hand
from tfpatch.plan.wiring.parts import Parts
from tfpatch.plan.wiring.rule import WiringRule

_PROTOBUFS_OWN = "google/protobuf/"  # TensorFlow's macro brings these protos


class ProtosAreBuilt(WiringRule):
    """Each new proto that an op's code uses has a library, as have those that it imports."""

    code = SourcesAreBuilt.code

    def satisfy(self, draft: Draft, parts: Parts) -> None:
        for path in parts.protos:
            _add_proto_library(draft, path, importers=())


def _add_proto_library(draft: Draft, path: str, *, importers: Sequence[str]) -> None:
    if path in importers:
        raise Misfit(f"{path} imports itself, through {importers[-1]}", path=path)
    if not draft.is_new(path) or draft.owners.proto_library(path) or is_wired_by_hand(draft, path):
        return
    if path.startswith(places.CORE_PROTO_FOLDERS):
        _add_to_core_protos(draft, path, importers=importers)
        return

    package = draft.packages.label_of(path).package
    needed = set()
    for imported in protos.imports(draft.read(path)):
        if imported.startswith(places.CORE_PROTO_FOLDERS):
            needed.add(places.CORE_PROTO_LIBRARY)
        elif not imported.startswith(_PROTOBUFS_OWN):
            needed.add(_library_of_import(draft, imported, importers=[*importers, path]))

    name = f"{naming.stem(path)}_proto"
    name = kernel_targets.free_name(draft, package=package, name=name, path=path)
    library: dict[str, Value] = {
        "name": name,
        "srcs": [within(package, path)],
        "protodeps": sorted(label.written_in(package) for label in needed),
        # Its users name a target that the macro declares, whose visibility wiring cannot extend.
        "visibility": ["//visibility:public"],
    }
    draft.add_rule(package, places.proto_macro(draft.packages), library)


def _add_to_core_protos(draft: Draft, path: str, *, importers: Sequence[str]) -> None:
    """List a proto beside a stock one, since all code expects it in the one library of those."""
    library = draft.owners.proto_library(places.MODEL_PROTO)
    label = draft.packages.label_of(path)
    imports = protos.imports(draft.read(path))
    at_hand = (*places.CORE_PROTO_FOLDERS, _PROTOBUFS_OWN)

    is_beside_it = posixpath.dirname(path) == posixpath.dirname(places.MODEL_PROTO)
    needs_no_dep = all(imported.startswith(at_hand) for imported in imports)
    if not library or library.label.package != label.package or not (is_beside_it and needs_no_dep):
        draft.note(f"{path} lies among core's protos; add it to their rules with an [[edit]]")
        return

    draft.add_items(library, "srcs", [label.name])
    for imported in imports:
        if draft.tree.read(imported) and not draft.base.read(imported):
            _add_proto_library(draft, imported, importers=[*importers, path])


def _library_of_import(draft: Draft, imported: str, *, importers: Sequence[str]) -> Label:
    library = None
    path = _imported_file(draft, imported)
    if path:
        _add_proto_library(draft, path, importers=importers)
        library = draft.owners.proto_library(path)
    if not library:
        cause = f"{importers[-1]} imports {imported}, which no rule builds"
        raise Misfit(f"{cause}; an import is a path from the tree's root", path=importers[-1])
    return library.label


def _imported_file(draft: Draft, imported: str) -> str | None:
    """Find an import from the tree's root, or from that of a repository inside it, such as XLA."""
    for root in ("", *draft.packages.vendored.values()):
        path = posixpath.join(root, imported)
        if draft.tree.read(path):
            return path
    return None
