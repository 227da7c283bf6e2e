"""Satisfies every wiring rule for the ops and XLA kernels of a set."""

from packaging.version import Version

from tfpatch.ground.system.errors import Misfit
from tfpatch.model.layout import api, cpp, places
from tfpatch.model.ops.source_index import SourceIndex
from tfpatch.model.sets.model import XlaKernel
from tfpatch.plan.draft import Draft
from tfpatch.plan.wiring import data_of_tests, parts, rules


def satisfy_rules(draft: Draft, release: Version) -> None:
    """Wire the set's entries for this release. Those that cannot be end in `draft.problems`."""
    index = parts.index_of(draft, _own_paths(draft, release))

    ops = []
    for op in draft.patch_set.ops:
        if op.serves(release):
            with draft.working_on(op):
                ops.append(parts.op_parts(draft, op, index))

    # Each rule is met for all ops before the next, since one op's files may use another's targets.
    for rule in rules.RULES:
        for op_parts in ops:
            with draft.working_on(op_parts.op):
                rule.satisfy(draft, op_parts)

    # An XLA kernel comes after its op, which may be in this set.
    for kernel in draft.patch_set.xla_kernels:
        if kernel.serves(release):
            with draft.working_on(kernel):
                _wire_xla_kernel(draft, kernel, index)

    if ops:
        data_of_tests.note_unlisted_data(draft)


def _own_paths(draft: Draft, release: Version) -> list[str]:
    """Return the files that the set adds or patches, and those of its own that the tree had."""
    paths = set()
    for entry in draft.patch_set.files:
        if entry.serves(release):
            paths.add(entry.file)
    for path, file in draft.tree.files.items():
        if file:
            paths.add(path)
    return sorted(paths)


def _wire_xla_kernel(draft: Draft, kernel: XlaKernel, index: SourceIndex) -> None:
    kernel_parts = parts.xla_parts(draft, kernel, index)
    # TensorFlow aborts when it registers an XLA kernel for an op that it does not know.
    if not _is_registered(draft, kernel.op, index):
        raise Misfit(
            f"nothing registers the op {kernel.op}; add an [[op]], or name its set in `requires`"
        )
    for rule in rules.RULES:
        rule.satisfy_xla(draft, kernel, kernel_parts)


def _is_registered(draft: Draft, op: str, index: SourceIndex) -> bool:
    """Return whether the set or the tree has this op. The cheap signs are tried first."""
    if draft.tree.read(api.api_def_path(op)):
        return True
    if any(entry.name == op for entry in draft.patch_set.ops):
        return True
    # A macro from a header may register it, so its name as a string is evidence enough.
    paths = index.sources_with(op, places.DEFINITION_FOLDERS)
    in_folders = [path for path in paths if path.startswith(places.DEFINITION_FOLDERS)]
    return any(cpp.mentions(draft.read(path), op) for path in in_folders)
