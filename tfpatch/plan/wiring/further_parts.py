"""The rules for what only some ops have: protos, flags, benchmarks and the data of tests.

They only make edits. The checks of the rules in building.py and dep_lists.py cover the result.
"""

import contextlib
import posixpath
import shlex
from collections.abc import Sequence

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text.starlark.buildifier import Value
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import naming, places, protos
from tfpatch.model.layout.packages import Rule, within
from tfpatch.model.ops import roles
from tfpatch.model.sets.model import XlaKernel
from tfpatch.plan.draft import Draft
from tfpatch.plan.wiring import deps, kernel_targets
from tfpatch.plan.wiring.building import SourcesAreBuilt
from tfpatch.plan.wiring.by_hand import is_wired_by_hand
from tfpatch.plan.wiring.parts import Parts, XlaParts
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
    if not draft.is_new(path) or _proto_library(draft, path) or is_wired_by_hand(draft, path):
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
    library = _proto_library(draft, places.MODEL_PROTO)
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
    if draft.tree.read(imported):
        _add_proto_library(draft, imported, importers=importers)
        library = _proto_library(draft, imported)
    if not library:
        cause = f"{importers[-1]} imports {imported}, which no rule builds"
        raise Misfit(f"{cause}; an import is a path from the tree's root", path=importers[-1])
    return library.label


def _proto_library(draft: Draft, path: str) -> Rule | None:
    for rule in draft.packages.owners(path):
        if "proto_library" in rule.kind:
            return rule
    return None


class FlagsAreListed(WiringRule):
    """The rules that compile an op's new C++ have the manifest's `copts` and `linkopts`."""

    code = SourcesAreBuilt.code

    def satisfy(self, draft: Draft, parts: Parts) -> None:
        _add_flags(draft, [parts.definition, *parts.kernels])

    def satisfy_xla(self, draft: Draft, kernel: XlaKernel, parts: XlaParts) -> None:
        _add_flags(draft, parts.kernels)


def _add_flags(draft: Draft, paths: Sequence[str]) -> None:
    patch_set = draft.patch_set
    if not patch_set.has_flags:
        return
    for path in filter(draft.is_new, filter(roles.is_c_or_cpp_source, paths)):
        rule = places.compiler_of(draft.packages, path)
        is_old = draft.base_packages.rule(rule.label) is not None
        is_shared = is_old and rule.label.name != naming.USER_OP_LIBRARY
        if is_shared or rule.call.name is None:
            raise Misfit(
                f"{rule.label} builds {path} with other sources, which `copts` and `linkopts` "
                "must not reach; give the file another name, or set the flags with an [[edit]]",
                path=path,
            )
        draft.add_items(rule, "copts", map(_for_bazel, patch_set.copts))
        if roles.is_gpu_code(path):
            draft.add_items(rule, "gpu_copts", map(_for_bazel, patch_set.gpu_copts))
        draft.add_items(rule, "linkopts", map(_for_bazel, patch_set.linkopts))


def _for_bazel(flag: str) -> str:
    """Keep a flag as it is: Bazel expands make variables in it, and splits it as a shell would."""
    return shlex.quote(flag).replace("$", "$$")


class BenchmarksAreBuilt(WiringRule):
    """A C++ benchmark is a program of its own. It is no test, since it reports no case."""

    code = SourcesAreBuilt.code

    def satisfy(self, draft: Draft, parts: Parts) -> None:
        packages = draft.packages
        for path in parts.benchmarks:
            macro = places.cc_binary_macro(packages)
            if not macro or is_wired_by_hand(draft, path):
                continue
            if not packages.compiler_of(path):
                draft.add_rule(packages.label_of(path).package, macro, _program(draft, path))
            elif not draft.patch_set.adopted:  # where one benchmark may measure several ops
                continue

            # It finds its op and kernel by name when it runs, so no #include shows these deps.
            measured = [parts.definition, *parts.kernels]
            libraries = [places.compiler_of(packages, source) for source in measured]
            deps.depend(draft, places.compiler_of(packages, path), libraries)
            deps.complete(draft, path)


def _program(draft: Draft, path: str) -> dict[str, Value]:
    package = draft.packages.label_of(path).package
    return {
        "name": kernel_targets.free_name(draft, package=package, name=naming.stem(path), path=path),
        "testonly": 1,
        "srcs": [within(package, path)],
        "deps": [places.TEST_MAIN.written_in(package)],
    }


class DataIsListed(WiringRule):
    """A new test has, as `data`, each data file of the set whose name or folder it spells out."""

    code = SourcesAreBuilt.code

    def satisfy(self, draft: Draft, parts: Parts) -> None:
        _add_data(draft, parts.tests)

    def satisfy_xla(self, draft: Draft, kernel: XlaKernel, parts: XlaParts) -> None:
        _add_data(draft, parts.tests)


def note_unlisted_data(draft: Draft) -> None:
    """Note each data file among the ops' code that no rule lists, so that no test would find it."""
    for entry in draft.patch_set.files:
        path = entry.file
        is_among_code = path.startswith((f"{places.CORE}/", f"{places.PYTHON}/"))
        if not is_among_code or not roles.is_data(path) or not draft.tree.read(path):
            continue
        with contextlib.suppress(Misfit):  # its BUILD file does not parse, which `check` reports
            owners = draft.packages.owners(path, "srcs", "data")
            if not owners and not is_wired_by_hand(draft, path):
                draft.note(f"no rule lists {path}; add it to a rule's `data` with an [[edit]]")


def _add_data(draft: Draft, tests: Sequence[str]) -> None:
    for entry in draft.patch_set.files:
        path = entry.file
        if not roles.is_data(path) or not draft.tree.read(path) or is_wired_by_hand(draft, path):
            continue
        for test in filter(draft.is_new, tests):
            rule = draft.packages.test_of(test)
            if not rule or not _spells_out(draft.read(test), path, test=test):
                continue
            label = draft.packages.label_of(path)
            if label.package == rule.label.package:
                draft.add_items(rule, "data", [label.name])
            else:
                advice = "export it, and add it to the test's `data`, with an [[edit]]"
                draft.note(f"{test} reads {path}, which is in another package; {advice}")


def _spells_out(code: bytes, path: str, *, test: str) -> bool:
    folder, name = posixpath.split(path)
    if name.encode() in code:
        return True
    is_below_test = folder.startswith(f"{posixpath.dirname(test)}/")
    return is_below_test and posixpath.basename(folder).encode() in code
