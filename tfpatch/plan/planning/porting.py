"""Making a change in a file that is not the one it was made in, when the old file is known."""

import posixpath
from collections import Counter
from dataclasses import replace

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import plain_text, syntax
from tfpatch.ground.text.placement import build_merge
from tfpatch.ground.text.placement.carry import Carried, Conflict, carry
from tfpatch.ground.text.starlark import build_file, rule_changes
from tfpatch.ground.text.starlark.build_file import Call
from tfpatch.model.layout import moves
from tfpatch.model.layout.packages import BUILD_NAMES, Rule
from tfpatch.model.tree.view import Tree, contents
from tfpatch.plan.draft import Draft

_LEAST_LIKENESS = 0.5  # git's own threshold for a rename


def moved_to(draft: Draft, path: str, old: bytes, base: Tree | None) -> str | None:
    """The new file that is most like one that has gone: of that name anywhere, or in its folder."""
    folder, name = posixpath.split(path)
    words = Counter(old.split())
    scores = []
    for other in draft.all_paths:
        if (other.endswith(f"/{name}") or posixpath.dirname(other) == folder) and not (
            base and base.read(other)
        ):
            likeness = _likeness(words, contents(draft.tree, other))
            if likeness >= _LEAST_LIKENESS and (base or other.endswith(f"/{name}")):
                scores.append((likeness, other))
    best = sorted(scores, reverse=True)[:2]
    return best[0][1] if best and (len(best) == 1 or best[0][0] > best[1][0]) else None


def _likeness(words: Counter[bytes], data: bytes) -> float:
    theirs = Counter(data.split())
    return (words & theirs).total() / max(words.total(), theirs.total(), 1)


def require_renamed(draft: Draft, old: str, new: str, base: Tree | None) -> None:
    """The tree has only the new name of a file that a patch renames. That may be another file."""
    original = base.read(old) if base else None
    present = draft.read(new)
    if not original:
        raise Misfit(
            f"{new}: the patch renames {old} to it. The tree has only that name, and without a "
            "`base` that has the old file, nothing shows that it is the same file"
        )
    if original.data == present:
        return
    if _likeness(Counter(original.data.split()), present) < _LEAST_LIKENESS:
        raise Misfit(f"{new}: the patch renames {old} to it, and the tree has another file there")


def is_build_file(path: str) -> bool:
    """Whether a file lists rules: a package's own, or another repository's, as `zlib.BUILD`."""
    name = posixpath.basename(path)
    return name.startswith("BUILD.") or name.endswith(".BUILD") or name in BUILD_NAMES


def require_gone(draft: Draft, path: str, old: bytes, base: Tree | None) -> None:
    """A file that a patch deletes, and that the tree lacks, may only have moved."""
    if moved := moved_to(draft, path, old, base):
        raise Misfit(
            f"{path}: the patch deletes this file, and the tree has one like it at {moved}"
        )


def port(draft: Draft, path: str, old: bytes, new: bytes, summary: str) -> Carried:
    """Make the change from `old` to `new` in the draft's file.

    Raises Misfit, with the draft untouched, where the tree has changed the same place.
    """
    file = draft.require(path)
    if any(map(plain_text.is_binary, (old, new, file.data))):
        raise Misfit(f"{path}: the tree has another version of this binary file")
    if is_build_file(path) and all(map(syntax.parses, (old, new, file.data))):
        return _port_rules(draft, path, old, new, summary)
    try:
        carried = carry(path, old, new, file.data)
    except Conflict as conflict:
        raise Misfit(f"{path}:{conflict.line}: {conflict.message}") from None
    draft.write(path, replace(file, data=carried.data), summary)
    for old_title, title in carried.renamed.items():
        draft.note(f"{path}: followed {old_title} to {title}")
    return carried


def _port_rules(draft: Draft, path: str, old: bytes, new: bytes, summary: str) -> Carried:
    file = draft.require(path)
    is_package = posixpath.basename(path) in BUILD_NAMES
    package = draft.packages.label_of(path).package
    old, new = plain_text.with_lf(old), plain_text.with_lf(new)
    try:
        merged = build_merge.merge_build(old, new, plain_text.with_lf(file.data), package)
    except Misfit as error:
        raise Misfit(f"{path}: {error.message}") from None

    def new_home(call: Call) -> Rule | None:
        return moves.new_home(draft.packages, package, call, old) if is_package else None

    for call in merged.missing:
        if rule := new_home(call):
            moved = f"has moved to {rule.build_path}"
            raise Misfit(f"{path}: the rule {call.name}, which the patch removes, {moved}")

    results = {path: merged.data.replace(b"\n", plain_text.newline(file.data))}
    made, upstream = list(merged.made), list(merged.upstream)
    notes = []
    for before, after, edits in merged.absent:
        change = rule_changes.between(before, after)
        rule = new_home(before)
        if not rule or not change or change.is_empty:
            where = f"has moved to {rule.build_path}" if rule else "is gone"
            raise Misfit(f"{path}: the rule {before.name}, which the patch edits, {where}")
        change = change.mapped(moves.translator(draft.packages, package, rule, old))
        data = results.get(rule.build_path) or draft.read(rule.build_path)
        neighbours = build_file.parse(data).rules
        rule_changes.require_no_survivor(change, before, rule.call, rule.label.package, neighbours)
        results[rule.build_path] = rule_changes.apply(
            data, rule.label.name, change, rule.label.package
        )
        if results[rule.build_path] == data:
            upstream += edits
        else:
            made += edits
        notes.append(f"followed the rule {before.name} from {path} to {rule.build_path}")
    for target, data in results.items():
        draft.write(target, replace(draft.require(target), data=data), summary)
    for note in notes:
        draft.note(note)
    return Carried(results[path], made, upstream)
