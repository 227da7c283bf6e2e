"""The description of a run on a tree: that of its new code, with the changed code swapped in."""

from collections.abc import Mapping
from dataclasses import replace

from tfpatch.model.layout import cpp, places
from tfpatch.model.ops import roles
from tfpatch.model.tree.view import Tree, contents
from tfpatch.plan.run import describing, flags, own_protos
from tfpatch.plan.run.description import RunDescription, Swap
from tfpatch.plan.run.impact import Impact, JudgedChange
from tfpatch.plan.run.planned_changes import AddedFile, PlannedChanges
from tfpatch.plan.run.reasons import Cause, Omission, Reason
from tfpatch.plan.swap import exported, lost_functions, registered
from tfpatch.plan.swap import reach as reaching
from tfpatch.plan.swap.installed import Installed
from tfpatch.plan.swap.reach import Reach

_API_DEF_FOLDERS = ("base_api", "python_api")
# A stage holds files of the tree that belong to no set.
_NO_SET = ""
_FOR_GPU = (Cause.IS_GPU_CODE, Cause.CHANGES_ONLY_GPU_CODE)


def describe(planned: PlannedChanges, wheel: Installed) -> RunDescription:
    """Describe the run of these changes, all of which are known whole, against this wheel."""
    new_code = describing.describe(planned, wheel)
    reach = reaching.of(planned, new_code.changes, wheel)
    comparison = registered.compare(planned, reach.rebuilt)

    refusals = {**reach.refusals, **comparison.removals}
    refusals.update(exported.removals(planned, reach.modules))
    refusals.update(lost_functions.find(planned, reach.sources))
    for op, reason in new_code.absent_ops.items():
        refusals[planned.new_ops.get(op, op)] = reason
    for path in new_code.other_sources:
        if not roles.is_proto(path) and path not in new_code.c_sources:
            refusals[path] = Reason(Cause.NEEDS_GENERATOR)

    swap = Swap(
        changed=tuple(reach.swapped),
        sources=tuple(filter(roles.is_cpp_source, reach.rebuilt)),
        headers=tuple(filter(roles.is_header, reach.rebuilt)),
        includers=reach.headers,
        modules=tuple(reach.modules),
        test_modules=_changed_test_modules(planned),
        api_defs=_api_defs_of(reach.sources, planned.tree),
        compiled_only=_worth_compiling(reach, planned.tree),
        refusals=dict(sorted(refusals.items())),
        problems=tuple(comparison.duplicates),
    )
    # A refused header is staged for the file that is only compiled. No test runs beside it.
    refused_headers = [path for path in reach.refusals if roles.is_header(path)]
    staged = _files(planned.tree, [*swap.paths, *refused_headers])

    changes = tuple(_as_swapped(change, reach) for change in new_code.changes)
    new_sources = [*new_code.sources, *new_code.c_sources]
    description = replace(
        new_code,
        files={**staged, **new_code.files},
        sources=tuple(path for path in new_code.sources if not _supports_tests(path, planned.tree)),
        swap=swap,
        flags=flags.of_rules(new_sources, base=planned.base, tree=planned.tree),
        dependence=replace(new_code.dependence, changes=changes),
        tests={},  # they are chosen as the run goes, by what it has covered so far
        not_covered=_not_covered(new_code, changes, planned.tree),
    )
    return replace(description, not_covered=(*description.not_covered, *_unproven(description)))


def without_change(description: RunDescription, base: Tree) -> RunDescription:
    """Describe the same swap with the files as they were, and with none of the new code."""
    swap = description.swap
    files = {**description.files, **_files(base, swap.paths)}
    for path in list(files):
        is_old = base.read(path) is not None
        if roles.is_header(path) and is_old:
            files[path] = AddedFile(data=contents(base, path), set_name=_NO_SET)
        elif path in swap.test_modules:
            files[path] = description.files[path]  # the tests are the same on both sides
    return replace(
        description,
        files=files,
        new_ops={},
        generated_modules={},
        sources=(),
        gpu_sources=(),
        other_sources=(),
        generated={},
        modules=tuple(filter(roles.is_test_code, description.modules)),
        api_defs=(),
        dependence=replace(description.dependence, changes=()),
    )


def as_stock(description: RunDescription, base: Tree) -> RunDescription:
    """Describe a run of the wheel as it is."""
    swap = Swap(test_modules=description.swap.test_modules)
    return replace(without_change(description, base), swap=swap)


def _files(tree: Tree, paths: list[str]) -> Mapping[str, AddedFile]:
    files = {}
    for path in paths:
        file = tree.read(path)
        if file:
            files[path] = AddedFile(data=file.data, set_name=_NO_SET)
    return files


def _as_swapped(change: JudgedChange, reach: Reach) -> JudgedChange:
    if change.path in reach.swapped:
        return JudgedChange(file=change.file, impact=Impact.SWAPPED)
    if change.impact in (Impact.BEHAVIOUR, Impact.ADDITION):
        impact = Impact.BEHAVIOUR if change.path in reach.refusals else Impact.NONE
        return JudgedChange(file=change.file, impact=impact)
    if change.impact is not Impact.WIRING:
        return replace(change, additions=None)
    return change


def _changed_test_modules(planned: PlannedChanges) -> tuple[str, ...]:
    """List the changed modules that only tests import. The wheel has a few such."""
    paths = []
    for change in planned.changed:
        path = change.path
        is_helper = roles.is_python(path) and roles.is_test_code(path) and not roles.is_test(path)
        if is_helper and path.startswith(f"{places.TOP}/") and planned.tree.read(path):
            paths.append(path)
    return tuple(paths)


def _api_defs_of(sources: list[str], tree: Tree) -> tuple[str, ...]:
    """List the api_defs of the ops that these files define, to generate their functions again."""
    paths = []
    for source in sources:
        for op in cpp.op_definitions(contents(tree, source)):
            for folder in _API_DEF_FOLDERS:
                path = f"{places.API_DEFS}/{folder}/api_def_{op}.pbtxt"
                if tree.read(path):
                    paths.append(path)
    return tuple(paths)


def _worth_compiling(reach: Reach, tree: Tree) -> tuple[str, ...]:
    """List the refused files that a compiler may still judge. A header stands for its source."""
    paths = []
    for path, reason in reach.refusals.items():
        is_for_cpu = roles.is_cpp(path) and reason.cause not in _FOR_GPU
        if not is_for_cpu or not path.startswith(f"{places.TOP}/") or not tree.read(path):
            continue
        source = path.removesuffix(roles.HEADER_ENDING) + roles.SOURCE_ENDING
        if roles.is_header(path) and tree.read(source):
            path = source
        if path not in reach.rebuilt:
            paths.append(path)
    return tuple(dict.fromkeys(paths))


def _not_covered(
    new_code: RunDescription, changes: tuple[JudgedChange, ...], tree: Tree
) -> tuple[Omission, ...]:
    """List what the run leaves out, other than what it refuses."""
    omissions = []
    for omission in new_code.not_covered:
        if omission.path in new_code.files:
            omissions.append(omission)
    for path in new_code.gpu_sources:
        omissions.append(Omission(path=path, reason=Reason(Cause.IS_GPU_CODE)))
    for change in changes:
        if change.impact is Impact.BUILD:
            omissions.append(Omission(path=change.path, reason=Reason(Cause.RULES_ARE_UNREAD)))
    for path in [*new_code.sources, *(change.path for change in changes)]:
        if _supports_tests(path, tree):
            omissions.append(Omission(path=path, reason=Reason(Cause.SUPPORTS_TESTS)))
    return tuple(omissions)


def _unproven(description: RunDescription) -> list[Omission]:
    """List the new code of which the counts of lines say nothing."""
    used_protos = {*own_protos.for_cpp(description), *own_protos.for_python(description)}
    omissions = []
    for path in sorted(description.added):
        if roles.is_benchmark(path):
            cause = Cause.IS_CPP_BENCHMARK
        elif path in description.c_sources:
            cause = Cause.LINES_ARE_UNCOUNTED
        elif roles.is_proto(path) and path not in used_protos:
            cause = Cause.PROTO_IS_UNUSED
        else:
            continue
        omissions.append(Omission(path=path, reason=Reason(cause)))
    return omissions


def _supports_tests(path: str, tree: Tree) -> bool:
    """Whether a file is data or C++ that only comes into a run with a test that needs it."""
    if not roles.is_test_code(path) or roles.is_test(path) or roles.is_read_by_bazel(path):
        return False
    # A new kernel may well have "test" in its name.
    is_kernel = roles.is_cpp_source(path) and cpp.may_register(contents(tree, path))
    return not roles.is_python(path) and not is_kernel
