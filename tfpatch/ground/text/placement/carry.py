"""Carrying a change to another version of its file: a three-way merge that keeps to scopes.

Each edit lands in the scope that it was made in, or is shown to be there already, or is refused.
Unlike git's merge, this lets an edit through where only a neighbouring line has changed. And it
never falls back on git's merge, which knows no scopes and can put an edit into a twin.

For each edit, in the terms of `versions`:

1. Find what its home is now. If that is gone, refuse.
2. If the tree has made the edit already, skip it (`made_already`).
3. Otherwise find its place in the home (`landing`).

The merged file is then read again, to confirm that each added line is in its intended scope.
"""

from dataclasses import dataclass, field

from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff.linediff import Block, differences
from tfpatch.ground.text.placement.landing import Landing, find_landing, is_code
from tfpatch.ground.text.placement.made_already import is_made_already
from tfpatch.ground.text.placement.outlines import outline
from tfpatch.ground.text.placement.scopes import Scope
from tfpatch.ground.text.placement.versions import Conflict, Versions


@dataclass(frozen=True, kw_only=True)
class Carried:
    """A merged file, and what became of each edit. Edits are known by their old lines."""

    data: bytes
    made: list[Block]
    upstream: list[Block]  # those that the current file had already
    # The titles of the edits' scopes that were renamed, from the old to the current one.
    renamed: dict[str, str] = field(default_factory=dict)


def carry(path: str, *, old: bytes, new: bytes, current: bytes) -> Carried:
    """Make in `current` the change from `old` to `new`. The path only tells the language.

    Raises Conflict if an edit has no certain place.
    """
    ending = plain_text.newline(current)
    if ending != plain_text.newline(old):
        old = plain_text.with_newline(old, ending)
        new = plain_text.with_newline(new, ending)

    if current in (old, new):
        edits = differences(plain_text.lines(old), plain_text.lines(new))
        if current == old:
            return Carried(data=new, made=edits, upstream=[])
        return Carried(data=new, made=[], upstream=edits)
    return _merge(Versions(path, old=old, new=new, current=current))


def _merge(versions: Versions) -> Carried:
    landings = []
    upstream = []
    renamed = {}
    for edit in versions.edits:
        home = versions.home(edit)
        if home.current.names != home.old.names:
            renamed[home.old.title] = home.current.title
        if is_made_already(versions, edit, home):
            upstream.append(edit)
        else:
            landings.append(find_landing(versions, edit, home))

    return Carried(
        data=_make_edits(versions, landings),
        made=[landing.edit for landing in landings],
        upstream=upstream,
        renamed=renamed,
    )


def _make_edits(versions: Versions, landings: list[Landing]) -> bytes:
    """Make each edit at its landing, and check the result."""
    merged: list[bytes] = []
    starts_in_merged = {}  # of each edit's added lines
    copied_to = 0
    # Scopes may have moved, so the landings need not be in the order of the edits.
    for start, end, edit in sorted(landings):
        if start < copied_to:
            raise versions.conflict(edit, "two edits of the patch fall on the same lines")
        merged += versions.current[copied_to:start]
        starts_in_merged[edit] = len(merged)
        merged += versions.added(edit)
        copied_to = end
    merged += versions.current[copied_to:]

    # One side's last line may lack its ending, where the other side has added lines after it.
    if not all(line.endswith(b"\n") for line in merged[:-1]):
        message = "the tree and the patch both change the file's end"
        raise Conflict(message, line=len(versions.current))

    data = b"".join(merged)
    for edit, start in starts_in_merged.items():
        _confirm_scopes(versions, edit, merged_root=outline(versions.path, data), start=start)
    return data


def _confirm_scopes(versions: Versions, edit: Block, *, merged_root: Scope, start: int) -> None:
    """Check that each line which an edit adds is in the scope that it was written in."""
    for offset, line in enumerate(versions.added(edit)):
        if not is_code(line):
            continue  # a comment joins whichever scope comes next
        new_line = edit.new_start + offset
        meant = versions.new_root.at(new_line)
        landed = merged_root.at(start + offset)
        if landed.names not in (meant.names, _current_names(versions, meant)):
            message = f"a line for {meant.title} would land in {landed.title}"
            raise versions.conflict(edit, message)

        # Upstream may have added the same function at another place.
        opens_definition = new_line == meant.opening and meant.signature
        if opens_definition and _count_definitions(landed) > _count_definitions(meant):
            raise versions.conflict(edit, f"the tree has its own {meant.title}")


def _current_names(versions: Versions, new_scope: Scope) -> tuple[str, ...]:
    """Return the names of a scope of the new file, with the tree's renamings."""
    counterparts = versions.counterparts
    names = list(new_scope.names)
    old_parent = counterparts.old_root
    for level, name in enumerate(new_scope.names):
        old = old_parent.child_named(name)
        if old is None:
            break  # the patch adds this scope, so the tree cannot have renamed it
        current = counterparts.scope(old)
        if current is None:
            break
        names[level] = current.name
        old_parent = old
    return tuple(names)


def _count_definitions(scope: Scope) -> int:
    """Count how often a scope's parent defines the very same thing."""
    if scope.parent is None:
        return 0
    count = 0
    for sibling in scope.parent.children:
        if sibling.name == scope.name and sibling.signature == scope.signature:
            count += 1
    return count
