"""Three-way merge of BUILD files, rule by rule.

Rules end alike, so only their names tell them apart. The three versions are split into statements
(`build_statements`), and each statement that the patch removes, adds or edits is dealt with alone,
wherever it now is in the file. An edited rule is merged by its lines if that gives the change that
is meant, and otherwise by its attributes.
"""

import ast
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import plain_text, syntax
from tfpatch.ground.text.diff.linediff import Block, differences
from tfpatch.ground.text.placement import build_statements
from tfpatch.ground.text.placement.build_statements import Key, Kind, Statements
from tfpatch.ground.text.placement.carry import carry
from tfpatch.ground.text.starlark import build_edits, build_file, rule_changes
from tfpatch.ground.text.starlark.build_file import BuildFile, Call
from tfpatch.ground.text.starlark.rule_changes import RuleChange

_LEAST_LIKENESS = 0.6  # of a statement that may have been renamed


class AbsentRule(NamedTuple):
    """A rule that the patch edits, and that is not in the current file."""

    old: Call
    new: Call
    edits: list[Block]


@dataclass(kw_only=True)
class MergedBuild:
    """A merged file, and what became of each edit. Edits are known by their old lines."""

    data: bytes = b""
    made: list[Block] = field(default_factory=list)
    upstream: list[Block] = field(default_factory=list)
    # Rules that this file no longer has. Only the caller can tell whether another package does.
    absent_to_edit: list[AbsentRule] = field(default_factory=list)
    absent_to_remove: list[Call] = field(default_factory=list)


class _Texts(NamedTuple):
    """One statement in the three versions."""

    old: bytes
    new: bytes
    current: bytes


class _EditedRule(NamedTuple):
    """One call in the three versions, with the patch's change as edits of its attributes."""

    old: Call
    new: Call
    current: Call
    change: RuleChange


def merge_build(*, old: bytes, new: bytes, current: bytes, package: str) -> MergedBuild:
    """Make in `current` the change from `old` to `new`. All three must have LF line endings.

    Raises Misfit if the tree and the patch conflict in a statement.
    """
    return _Merger(old=old, new=new, current=current, package=package).merge()


class _Merger:
    """Works through the statements of one merge."""

    def __init__(self, *, old: bytes, new: bytes, current: bytes, package: str) -> None:
        self._package = package
        self._current_rules = build_file.parse(current).rules
        self._old = build_statements.split(old)
        self._new = build_statements.split(new, old=self._old)
        self._current = build_statements.split(current, old=self._old)
        self._old_lines = _line_ranges(self._old)

        # The result starts as the current file. A removed statement stays, with no text.
        self._merged_texts = dict(self._current)
        self._merged_order = list(self._current)
        self._outcome = MergedBuild()

    def merge(self) -> MergedBuild:
        for key in self._old:
            if key not in self._new:
                self._remove(key)

        previous: Key | None = None  # the last statement of the new file that the result has
        old_line = 0  # the place in the old file that the walk has reached
        for key in self._new:
            if key in self._old:
                old_line = self._old_lines[key].stop
                if self._new[key] != self._old[key]:
                    self._edit(key)
            else:
                is_made = self._add(key, after=previous)
                self._record(Block(old_line, old_line, 0, 0), is_made=is_made)
            if key in self._merged_texts and key.kind is not Kind.END:
                previous = key

        self._outcome.data = self._joined()
        return self._outcome

    def _joined(self) -> bytes:
        parts: list[bytes] = []
        for key in self._merged_order:
            text = self._merged_texts[key]
            if not text:
                continue
            # What was a file's last line may lack its ending.
            if parts and not parts[-1].endswith(b"\n"):
                parts.append(b"\n")
            parts.append(text)
        return b"".join(parts)

    def _record(self, edit: Block, *, is_made: bool) -> None:
        if is_made:
            self._outcome.made.append(edit)
        else:
            self._outcome.upstream.append(edit)

    def _remove(self, key: Key) -> None:
        """Remove a statement that is as it was, or show that it is gone."""
        old_text = self._old[key]
        lines = self._old_lines[key]
        self._record(Block(lines.start, lines.stop, 0, 0), is_made=key in self._current)
        if key in self._current:
            if _meaning(self._current[key]) != _meaning(old_text):
                raise Misfit(f"{key.title}, which the patch removes, has changed")
            self._merged_texts[key] = b""
            return

        for other_key, other_text in self._current.items():
            is_new_in_tree = other_key not in self._old and other_key not in self._new
            if is_new_in_tree and _may_replace(key, old_text, other_key, other_text):
                subject = f"{key.title}, which the patch removes,"
                raise Misfit(f"{subject} may live on as {other_key.title}")
        if key.kind is Kind.RULE:
            call = _first_call(old_text)
            if call:
                self._outcome.absent_to_remove.append(call)

    def _add(self, key: Key, *, after: Key | None) -> bool:
        """Add a statement after another, or at the top. Returns False if the file has it."""
        new_text = self._new[key]
        if key in self._current:
            current_text = self._current[key]
            if _meaning(current_text) != _meaning(new_text):
                texts = _Texts(old=b"", new=new_text, current=current_text)
                self._merged_texts[key] = _merge_load(key, texts, self._package)
            return self._merged_texts[key] != current_text

        # A statement with no name of its own has another key if it is at another place.
        for other_key, other_text in self._current.items():
            if other_key.identity == key.identity and other_text == new_text:
                return False

        position = 0
        if after is not None:
            position = self._merged_order.index(after) + 1
        self._merged_order.insert(position, key)
        self._merged_texts[key] = new_text
        return True

    def _edit(self, key: Key) -> None:
        """Merge a statement that the patch changes."""
        if key not in self._current:
            self._edit_absent(key)
            return
        texts = _Texts(old=self._old[key], new=self._new[key], current=self._current[key])
        rule = _edited_rule(texts)
        if rule:
            rule_changes.require_no_survivor(
                rule.change,
                rule.old,
                rule.current,
                self._package,
                self._current_rules,
            )
        merged = _merge_statement(key, texts, rule, self._package)
        self._merged_texts[key] = merged
        self._record_edits(key, texts, merged)

    def _edit_absent(self, key: Key) -> None:
        """Hand an edited rule that the file no longer has to the caller."""
        old_text, new_text = self._old[key], self._new[key]
        if old_text.split() == new_text.split():
            return  # only the gap above it changed, as when a neighbour is added
        old_call = _first_call(old_text)
        new_call = _first_call(new_text)
        if key.kind is not Kind.RULE or not old_call or not new_call:
            raise Misfit(f"{key.title}, which the patch edits, is gone")

        first_line = self._old_lines[key].start
        edits = differences(plain_text.lines(old_text), plain_text.lines(new_text))
        edits_in_file = [edit.shifted(first_line) for edit in edits]
        absent = AbsentRule(old=old_call, new=new_call, edits=edits_in_file)
        self._outcome.absent_to_edit.append(absent)

    def _record_edits(self, key: Key, texts: _Texts, merged: bytes) -> None:
        """Record which of the patch's edits of a statement the merge has made.

        A merge by attributes does not say, so this goes by how often each line occurs.
        """
        old_lines = plain_text.lines(texts.old)
        new_lines = plain_text.lines(texts.new)
        counts_before = Counter(plain_text.lines(texts.current))
        counts_after = Counter(plain_text.lines(merged))
        for edit in differences(old_lines, new_lines):
            if counts_before == counts_after:
                is_made = merged != texts.current  # it can only have put lines in a new order
            else:
                added = new_lines[edit.new_slice]
                changed = old_lines[edit.old_slice] + added
                was_touched = any(counts_before[line] != counts_after[line] for line in changed)
                had_added_lines = all(line in counts_before for line in added)
                is_made = was_touched or not had_added_lines
            self._record(edit.shifted(self._old_lines[key].start), is_made=is_made)


def _line_ranges(statements: Statements) -> dict[Key, range]:
    """Find the lines that each statement takes in its file."""
    ranges = {}
    start = 0
    for key, text in statements.items():
        end = start + text.count(b"\n")
        ranges[key] = range(start, end)
        start = end
    return ranges


def _meaning(text: bytes) -> list[str]:
    """Reduce a statement to a form that leaves out its comments and layout."""
    return [ast.dump(statement) for statement in syntax.parse(text).statements]


def _first_call(text: bytes) -> Call | None:
    """Read a statement as a call, if it is one other than a load."""
    calls = build_file.parse(text).calls
    if not calls:
        return None
    return calls[0]


def _edited_rule(texts: _Texts) -> _EditedRule | None:
    """Read a statement as a rule, if edits of attributes can express the patch's change of it."""
    old = _first_call(texts.old)
    new = _first_call(texts.new)
    current = _first_call(texts.current)
    if not (old and new and current):
        return None
    change = rule_changes.between(old, new)
    if change is None:
        return None
    return _EditedRule(old=old, new=new, current=current, change=change)


def _may_replace(key: Key, text: bytes, other_key: Key, other_text: bytes) -> bool:
    """Tell whether another statement may be this one in other words, or under another name."""
    if key.identity.name == other_key.identity.name:
        return True  # such as a rule that became an alias
    if key.kind is not other_key.kind:
        return False
    if key.kind is Kind.LOAD:
        symbols = build_file.parse(text).loads.keys()
        return not symbols.isdisjoint(build_file.parse(other_text).loads)
    return build_statements.likeness(text, other_text) >= _LEAST_LIKENESS


def _merge_statement(key: Key, texts: _Texts, rule: _EditedRule | None, package: str) -> bytes:
    """Merge one statement that the patch edits: by its lines, or else by its meaning."""
    if texts.current in (texts.old, texts.new):
        return texts.new
    by_lines = _merge_lines(texts)
    if rule is None:
        if by_lines is None:
            return _merge_load(key, texts, package)
        return by_lines

    # Lines keep comments and places, but can land in the wrong attribute or list an item twice.
    if by_lines:
        merged_call = _first_call(by_lines)
        if merged_call and rule_changes.between(rule.current, merged_call) == rule.change:
            return by_lines
    return _merge_attributes(key, texts, rule, package)


def _merge_lines(texts: _Texts) -> bytes | None:
    """Merge a statement as plain text. Returns None if that conflicts or breaks its syntax."""
    try:
        merged = carry(path="", old=texts.old, new=texts.new, current=texts.current).data
        build_file.parse(merged)
    except Misfit:
        return None
    return merged


def _merge_attributes(key: Key, texts: _Texts, rule: _EditedRule, package: str) -> bytes:
    """Make the patch's edits of attributes in the current rule."""
    for name in rule.change.set:
        expected_values = (_value(rule.old, name), _value(rule.new, name))
        if _value(rule.current, name) not in expected_values:
            raise Misfit(f"`{name}` of {key.title} was changed both by the patch and in the tree")
    if rule.change.is_empty and texts.old.split() != texts.new.split():
        raise Misfit(f"a comment of {key.title} was changed by the patch, and has no place now")
    return rule_changes.apply(texts.current, _only_call, rule.change, package)


def _only_call(statement: BuildFile) -> Call:
    return statement.calls[0]


def _value(call: Call, attribute: str) -> str | None:
    """Reduce an attribute's value to a form that can be compared."""
    if attribute not in call.attributes:
        return None
    return ast.dump(call.attributes[attribute])


def _merge_load(key: Key, texts: _Texts, package: str) -> bytes:
    """Add to a load the symbols that the patch adds. Any other change is a conflict here."""
    old_symbols = build_file.parse(texts.old).loads.keys()
    new = build_file.parse(texts.new)
    only_adds_symbols = key.kind is Kind.LOAD and old_symbols < new.loads.keys()
    # A keyword loads a symbol under another name, which `add_load` cannot write.
    if not only_adds_symbols or new.load_calls[0].keywords:
        raise Misfit(f"{key.title} was changed both by the patch and in the tree")

    merged = texts.current
    for symbol in sorted(new.loads.keys() - old_symbols):
        merged = build_edits.add_load(merged, new.loads[symbol], symbol, package)
    return merged
