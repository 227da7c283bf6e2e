"""Making a change in a file that is not the one it was made in, when the old file is known."""

import posixpath
from collections import Counter
from dataclasses import replace

from tfpatch import git
from tfpatch.edits import build_merge, rule_changes, syntax, text
from tfpatch.edits.merge import Collision, merge
from tfpatch.errors import Misfit
from tfpatch.layout import moves
from tfpatch.layout.packages import BUILD_NAMES
from tfpatch.planning.draft import Draft
from tfpatch.tree.view import Tree, contents

_LEAST_LIKENESS = 0.5  # git's own threshold for a rename


def moved_to(draft: Draft, path: str, old: bytes, base: Tree | None) -> str | None:
    """The new file that is most like one that has gone: of that name anywhere, or in its folder."""
    folder, name = posixpath.split(path)
    lines = Counter(old.split())
    scores = []
    for other in draft.all_paths:
        if (other.endswith(f"/{name}") or posixpath.dirname(other) == folder) and not (base and base.read(other)):
            theirs = Counter(contents(draft.tree, other).split())
            likeness = (lines & theirs).total() / max(lines.total(), theirs.total(), 1)
            if likeness >= _LEAST_LIKENESS and (base or other.endswith(f"/{name}")):
                scores.append((likeness, other))
    best = sorted(scores, reverse=True)[:2]
    return best[0][1] if best and (len(best) == 1 or best[0][0] > best[1][0]) else None


def port(draft: Draft, path: str, old: bytes, new: bytes, summary: str) -> None:
    """Raises Misfit, with the draft untouched, where the tree has changed the same place."""
    file = draft.require(path)
    if any(map(text.is_binary, (old, new, file.data))):
        raise Misfit(f"{path}: the tree has another version of this binary file")
    if posixpath.basename(path) in BUILD_NAMES and all(map(syntax.parses, (old, new, file.data))):
        _port_rules(draft, path, old, new, summary)
        return
    try:
        data = merge(old, new, file.data)
    except Collision as collision:
        data, conflicts = git.merge_file(old, new, file.data)  # its diff may align the sides better
        if conflicts:
            raise Misfit(f"{path}:{collision.line}: the tree has changed the lines that the patch changes") from None
    draft.write(path, replace(file, data=data), summary)


def _port_rules(draft: Draft, path: str, old: bytes, new: bytes, summary: str) -> None:
    file, package = draft.require(path), draft.packages.label_of(path).package
    try:
        merged = build_merge.merge_build(text.with_lf(old), text.with_lf(new), text.with_lf(file.data), package)
    except Misfit as error:
        raise Misfit(f"{path}: {error.message}") from None
    results = {path: merged.data.replace(b"\n", text.newline(file.data))}
    notes = []
    for before, after in merged.absent:
        change = rule_changes.between(before, after)
        rule = moves.new_home(draft.packages, package, before, old)
        if not rule or not change:
            where = f"has moved to {rule.build_path}" if rule else "is gone"
            raise Misfit(f"{path}: the rule {before.name}, which the patch edits, {where}")
        change = change.mapped(moves.translator(draft.packages, package, rule, old))
        data = results.get(rule.build_path) or draft.read(rule.build_path)
        results[rule.build_path] = rule_changes.apply(data, rule.label.name, change, rule.label.package)
        notes.append(f"followed the rule {before.name} from {path} to {rule.build_path}")
    for target, data in results.items():
        draft.write(target, replace(draft.require(target), data=data), summary)
    for note in notes:
        draft.note(note)
