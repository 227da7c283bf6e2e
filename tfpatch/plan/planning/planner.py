"""The order of work: for each set its files, then its patches, its ops, its XLA kernels and its edits."""

import contextlib
from collections.abc import Callable, Sequence

from packaging.version import Version

from tfpatch.ground.system import progress
from tfpatch.ground.system.errors import Misfit, Refused
from tfpatch.ground.text import plain_text
from tfpatch.model.layout import versions
from tfpatch.model.sets.model import Edit, Entry, NewFile, PatchSet
from tfpatch.model.tree.history import History
from tfpatch.model.tree.view import Tree
from tfpatch.plan.draft import Draft
from tfpatch.plan.planning import explicit, patches
from tfpatch.plan.planning.old_files import OldFiles
from tfpatch.plan.set_plan import SetPlan
from tfpatch.plan.wiring import deps, exclusions, native, parts, public_api, python, tests, xla
from tfpatch.plan.wiring.parts import Parts

# Each stage runs for all of a set's ops before the next, since one op's files may use another's rules.
_STAGES: tuple[Callable[[Draft, Parts], None], ...] = (
    native.wire_definition,
    native.wire_kernels,
    python.wire_generated_wrapper,
    python.wire_wrapper,
    python.wire_gradient,
    deps.wire_deps,
    python.wire_raw_ops,
    public_api.wire_public_names,
    exclusions.wire_exclusions,
    tests.wire_op_tests,
)


class DoesNotFit(Refused):
    """Holds every misfit of every set."""


def plan_sets(sets: Sequence[PatchSet], base: Tree, history: History) -> list[SetPlan]:
    """`sets` are in order."""
    return [draft.plan() for draft in draft_sets(sets, base, history)]


def draft_sets(sets: Sequence[PatchSet], base: Tree, history: History) -> list[Draft]:
    """The finished drafts, which know more than their plans do."""
    drafts, misfits = _draft_all(sets, base, history)
    if misfits:
        count = "1 edit does" if len(misfits) == 1 else f"{len(misfits)} edits do"
        raise DoesNotFit(
            f"{count} not fit TensorFlow {versions.release(base)}; nothing was changed",
            problems=misfits,
            hint="Mend the set, or give each entry a `tensorflow` range of the releases that it fits.",
        )
    return drafts


def plan_as_far_as_possible(
    sets: Sequence[PatchSet], base: Tree, history: History
) -> tuple[list[SetPlan], list[str]]:
    """The plans, and the misfits that are left out of them."""
    drafts, misfits = _draft_all(sets, base, history)
    return [draft.plan() for draft in drafts], misfits


@progress.step("planning the sets")
def _draft_all(
    sets: Sequence[PatchSet], base: Tree, history: History
) -> tuple[list[Draft], list[str]]:
    release = versions.release(base)
    drafts = []
    misfits = []
    tree = base
    for patch_set in sets:
        if release not in patch_set.tensorflow:
            misfits.append(
                f"{patch_set.name}: it is for TensorFlow {patch_set.tensorflow}, and this is {release}"
            )
            continue
        draft = Draft(patch_set, tree)
        _plan_set(draft, release, history)
        drafts.append(draft)
        misfits += dict.fromkeys(draft.misfits)
        tree = draft.tree
    return drafts, misfits


def entries(patch_set: PatchSet) -> list[Entry]:
    """All of a set's entries, in the order of work."""
    return [
        *patch_set.files,
        *patch_set.patches,
        *patch_set.ops,
        *patch_set.xla_kernels,
        *patch_set.edits,
    ]


def title(entry: Entry) -> str:
    """An entry's origin, with its file where the origin alone does not tell it from others."""
    if isinstance(entry, NewFile | Edit) and entry.file not in entry.origin:
        return f"{entry.origin} {entry.file}"
    return entry.origin


def _plan_set(draft: Draft, release: Version, history: History) -> None:
    for entry in entries(draft.set):
        if not entry.serves(release):
            draft.note(f"left out, as it is for TensorFlow {entry.tensorflow}", title(entry))
    for file in draft.set.files:
        if file.serves(release):
            with draft.unit(file), draft.working_on(file):
                add_file(draft, file)
    old_files = OldFiles(draft.set, history)
    for patch in draft.set.patches:
        if patch.serves(release):
            patches.apply(draft, patch, old_files)
    wire(draft, release)
    edits = [edit for edit in draft.set.edits if edit.serves(release)]
    last_edits = {edit.file: (edit, draft.read(edit.file)) for edit in edits}
    for edit in edits:
        with draft.unit(edit), draft.working_on(edit):
            explicit.apply(draft, edit)
    for path, (edit, original) in last_edits.items():
        with draft.working_on(edit):
            explicit.check_syntax(draft, path, original)
    for path, added in draft.tree.files.items():
        with contextlib.suppress(Misfit):
            if added and not draft.base.read(path) and draft.packages.is_orphan(path):
                draft.note(
                    f"{path} is in no rule; name it in an [[op]], or add a rule with an [[edit]]",
                    "files",
                )


def wire(draft: Draft, release: Version) -> None:
    own = {file.file for file in draft.set.files if file.serves(release)}
    own_paths = sorted(own | {path for path, file in draft.tree.files.items() if file})
    ops = []
    with draft.unit(None):
        for op in draft.set.ops:
            if op.serves(release):
                with draft.working_on(op):
                    ops.append(parts.find(draft, op, own_paths))
        for stage in _STAGES:
            for found in ops:
                with draft.working_on(found.op):
                    stage(draft, found)
        for kernel in draft.set.xla_kernels:
            if kernel.serves(release):
                with draft.working_on(kernel):
                    xla.wire(draft, kernel, own_paths)


def add_file(draft: Draft, entry: NewFile) -> None:
    present = draft.tree.read(entry.file)
    if present is None:
        draft.write(entry.file, entry.contents, "add the file")
    elif entry.file in draft.tree.files:
        raise Misfit(f"{entry.file}: the set has two versions of it for this release")
    elif plain_text.with_lf(present.data) == plain_text.with_lf(entry.contents.data):
        draft.note(f"{entry.file} is already in the tree")
    else:
        raise Misfit(f"{entry.file}: the tree already has this file, with other contents")
