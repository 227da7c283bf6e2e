"""Merging a change into a BUILD file whose rules the user has moved.

A merge by lines takes a moved rule for one that was deleted and one that is the user's own. A rule
has a name, though, so it can be changed or removed wherever it stands now.
"""

from collections import Counter
from dataclasses import dataclass, replace

from tfpatch.effects.checkout import presence
from tfpatch.effects.checkout.judging import judge
from tfpatch.effects.checkout.presence import Presence
from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.system.files import Change, File
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff.merge import Collision, merge_files
from tfpatch.ground.text.starlark import build_file


@dataclass(frozen=True)
class _Rule:
    """A rule's text, with the comment right above it. It is the file's lines[start:end]."""

    start: int
    end: int
    text: File


def merged(change: Change, disk: File | None) -> File | None:
    """Makes the change in the file on disk, rule by rule. None where that cannot be trusted."""
    if not (change.before and change.after and disk):
        return None
    try:
        old_rules, new_rules, disk_rules = map(_rules, (change.before, change.after, disk))
    except Misfit:
        return None

    in_old: dict[_Rule, File | None] = {}
    on_disk: dict[_Rule, File | None] = {}
    try:
        for name in old_rules.keys() & disk_rules.keys():
            old, found = old_rules[name], disk_rules[name]
            new_text = new_rules[name].text if name in new_rules else None
            if old.text != new_text and _can_make(Change(name, old.text, new_text), found.text):
                in_old[old] = new_text
                on_disk[found] = merge_files(old.text, new_text, found.text)
        if not on_disk:
            return None
        before, disk = _rewritten(change.before, in_old), _rewritten(disk, on_disk)

        # The rest of the change goes by lines, so it must be where the sets left it.
        (rest,) = judge([Change(change.path, change.after, before)], change.after, disk)
        return None if rest.tangled_line else merge_files(before, change.after, disk)
    except Collision:
        return None


def _can_make(change: Change, rule: File) -> bool:
    """Whether a rule has all the lines that are to change, at their places."""
    return all(edit.presence is Presence.ABSENT for edit in presence.locate(change, rule))


def _rules(file: File) -> dict[str, _Rule]:
    """The rules by name, but for a name that is given twice. Their texts have LF line ends."""
    calls = build_file.parse(file.data).calls
    counts = Counter(call.name for call in calls)
    lines = plain_text.lines(plain_text.with_lf(file.data))
    rules = {}
    for call in calls:
        if not call.name or counts[call.name] > 1:
            continue
        start, end = call.node.lineno - 1, call.node.end_lineno or call.node.lineno
        while start and lines[start - 1].startswith(b"#"):
            start -= 1
        rules[call.name] = _Rule(start, end, File(b"".join(lines[start:end])))
    return rules


def _rewritten(file: File, texts: dict[_Rule, File | None]) -> File:
    """Gives rules new texts. A rule that has none goes, with a blank line that set it apart."""
    lines = plain_text.lines(file.data)
    ending = plain_text.newline(file.data)
    for rule in sorted(texts, key=lambda rule: rule.start, reverse=True):
        start, end = rule.start, rule.end
        if new_text := texts[rule]:
            lines[start:end] = plain_text.lines(new_text.data.replace(b"\n", ending))
            continue
        if start and not lines[start - 1].strip():
            start -= 1
        elif end < len(lines) and not lines[end].strip():
            end += 1
        del lines[start:end]
    return replace(file, data=b"".join(lines))
