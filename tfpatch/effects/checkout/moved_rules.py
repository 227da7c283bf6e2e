"""Merging a change into a BUILD file whose rules the user has moved.

A merge by lines takes a moved rule for one that was deleted and one that is the user's own. A rule
has a name, though, so it can be changed or removed wherever it stands now.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from tfpatch.effects.checkout import presence
from tfpatch.effects.checkout.judging import judge
from tfpatch.effects.checkout.presence import Presence
from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.system.files import Change, File
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff.merge import Collision, merge_files
from tfpatch.ground.text.starlark import build_file


class _Rule(NamedTuple):
    """A rule with the comment right above it. It is the file's lines[start:end]."""

    start: int
    end: int
    text: File  # with LF line ends; as a file, so that it can be merged like one


def merge(change: Change, disk: File | None) -> File | None:
    """Make a change in the file on disk, rule by rule. Return None where that cannot be trusted."""
    if not change.before or not change.after or not disk:
        return None
    try:
        return _merge(change.path, before=change.before, after=change.after, disk=disk)
    except (Misfit, Collision):  # a version does not parse, or the user's edit is in the way
        return None


def _merge(path: str, *, before: File, after: File, disk: File) -> File | None:
    """Change the rules that can be found by name, and then merge the rest by lines."""
    old_rules = _rules_by_name(before)
    new_rules = _rules_by_name(after)
    disk_rules = _rules_by_name(disk)

    # Each rule is changed in `before` too, which takes it out of the merge by lines.
    texts_in_before: dict[_Rule, File | None] = {}
    texts_on_disk: dict[_Rule, File | None] = {}
    for name in old_rules.keys() & disk_rules.keys():
        old_rule = old_rules[name]
        disk_rule = disk_rules[name]
        new_text = None
        if name in new_rules:
            new_text = new_rules[name].text
        if new_text == old_rule.text:
            continue
        if _can_make(Change(name, old_rule.text, new_text), disk_rule.text):
            texts_in_before[old_rule] = new_text
            texts_on_disk[disk_rule] = merge_files(old_rule.text, new_text, disk_rule.text)
    if not texts_on_disk:
        return None
    before = _with_texts(before, texts_in_before)
    disk = _with_texts(disk, texts_on_disk)

    # The rest of the change goes by lines, so those must be where the sets left them.
    lines_to_replace = Change(path, after, before)
    (judged,) = judge([lines_to_replace], base=after, disk=disk)
    if judged.tangled_line:
        return None
    return merge_files(before, after, disk)


def _can_make(change: Change, rule_text: File) -> bool:
    """Whether a rule has all the lines that are to change, at their places."""
    sightings = presence.locate(change, rule_text)
    return all(sighting.presence is Presence.ABSENT for sighting in sightings)


def _rules_by_name(file: File) -> dict[str, _Rule]:
    """Return a BUILD file's rules, but for those whose name is given twice."""
    calls = build_file.parse(file.data).calls
    name_counts = Counter(call.name for call in calls)
    lines = plain_text.lines(plain_text.with_lf(file.data))
    rules = {}
    for call in calls:
        if not call.name or name_counts[call.name] > 1:
            continue
        start = call.node.lineno - 1
        end = call.node.end_lineno or call.node.lineno
        while start > 0 and lines[start - 1].startswith(b"#"):
            start -= 1
        rules[call.name] = _Rule(start=start, end=end, text=File(b"".join(lines[start:end])))
    return rules


def _with_texts(file: File, texts: Mapping[_Rule, File | None]) -> File:
    """Give rules new texts. A rule whose text is None goes, with a blank line that set it apart."""
    lines = plain_text.lines(file.data)
    ending = plain_text.newline(file.data)
    # From the end, so that the earlier rules stay where they are.
    for rule in sorted(texts, key=lambda rule: rule.start, reverse=True):
        start, end = rule.start, rule.end
        text = texts[rule]
        if text:
            lines[start:end] = plain_text.lines(text.data.replace(b"\n", ending))
            continue
        if start > 0 and not lines[start - 1].strip():
            start -= 1
        elif end < len(lines) and not lines[end].strip():
            end += 1
        del lines[start:end]
    return replace(file, data=b"".join(lines))
