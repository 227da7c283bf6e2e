"""A change of a BUILD file as [[edit]] entries, where those give exactly the same bytes."""

from typing import Any

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import plain_text
from tfpatch.ground.text.diff.linediff import differences
from tfpatch.ground.text.starlark import build_edits, build_file, rule_changes

Entry = dict[str, Any]


def exact_edits(path: str, package: str, old: bytes, new: bytes) -> list[Entry] | None:
    try:
        entries, result = _edits(path, package, old, new)
    except Misfit:
        return None
    return entries if result == new else None


def _edits(path: str, package: str, old: bytes, new: bytes) -> tuple[list[Entry], bytes]:
    before, after = build_file.parse(old), build_file.parse(new)
    entries: list[Entry] = []
    data = old
    loads: dict[str, list[str]] = {}
    for symbol, file in after.loads.items():
        if symbol not in before.loads:
            loads.setdefault(file, []).append(symbol)
            data = build_edits.add_load(data, file, symbol, package)
    if loads:
        entries.append({"file": path, "load": loads})
    previous = None
    for name, call in after.rules.items():
        if name not in before.rules:
            rule = plain_text.decode(new[slice(*build_edits.span(after, call.node))])
            is_last = all(
                other not in before.rules
                for other in list(after.rules)[list(after.rules).index(name) :]
            )
            anchor = None if is_last or not previous else previous
            entries.append({"file": path, "new_rule": rule, "after": anchor})
            data = build_edits.add_rule(
                data, rule, build_file.parse(data).rule(anchor) if anchor else None
            )
        elif (change := rule_changes.between(before.rules[name], call)) and any(
            (change.remove, change.add, change.set)
        ):
            entries.append(
                {
                    "file": path,
                    "rule": name,
                    "remove": change.remove,
                    "add": change.add,
                    "set": change.set,
                }
            )
            data = rule_changes.apply(data, name, change, package)
        previous = name
    return entries, data


def replacements(path: str, old: bytes, new: bytes) -> list[Entry] | None:
    """Any text change as `replace` entries, each with as many lines around it as make it unique."""
    entries: list[Entry] = []
    lines, wanted = plain_text.lines(old), plain_text.lines(new)
    for block in reversed(differences(lines, wanted)):
        start, end = block.start, block.end
        whole = b"".join(lines)
        while start == end or whole.count(b"".join(lines[start:end])) > 1:
            if (start, end) == (0, len(lines)):
                return None
            start, end = (start - 1, end) if start else (start, end + 1)
        added = wanted[block.new_start : block.new_end]
        sides = lines[start:end], [*lines[start : block.start], *added, *lines[block.end : end]]
        found, replacement = (plain_text.decode(b"".join(side)) for side in sides)
        if [plain_text.encode_like(whole, side) for side in (found, replacement)] != [
            b"".join(side) for side in sides
        ]:
            return None  # mixed line endings, or not UTF-8
        entries.append({"file": path, "replace": found, "with": replacement})
        lines[block.start : block.end] = added
    return entries
