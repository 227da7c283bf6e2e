"""Takes hand-made wiring out of the files that are not BUILD files: imports, goldens and lists."""

import ast
import re

from tfpatch.ground.text import plain_text, python_edits, syntax
from tfpatch.ground.text.diff.linediff import differences
from tfpatch.model.layout import places

IMPORTERS = (places.STANDARD_OPS_PY, places.GRADIENTS_PY)

_LISTS = (places.XLA_ALLOWLIST, *(path for path, _ in places.API_INIT_FILES.values()))
_GOLDEN_ENTRY = re.compile(rb"^  member(?:_method)? \{\r?\n.*?^  \}\r?\n", re.MULTILINE | re.DOTALL)
_END_OF_A_LIST = re.compile(rb"[\]}]")


def is_listing(path: str) -> bool:
    """Whether a file is one of those, other than BUILD files, to which wiring adds entries."""
    if path.startswith(f"{places.GOLDENS}/"):
        return True
    return path in (*IMPORTERS, *_LISTS, places.GRADIENT_EXCLUSIONS)


def without_entries(path: str, *, old: bytes, users: bytes, derived: bytes) -> bytes:
    """Return the user's version of a golden or a list, less the entries that wiring adds too."""
    if path.startswith(f"{places.GOLDENS}/"):
        return _without_golden_entries(old=old, users=users, derived=derived)
    if path in _LISTS:
        return _without_list_items(old=old, users=users, derived=derived)
    # The exclusions state their own number, so they go all together or not at all.
    if sorted(plain_text.lines(users)) == sorted(plain_text.lines(derived)):
        return old
    return users


def _without_golden_entries(*, old: bytes, users: bytes, derived: bytes) -> bytes:
    if not old:  # wiring writes the golden of a new namespace only if there is none
        return users
    for entry in set(_GOLDEN_ENTRY.findall(derived)) - set(_GOLDEN_ENTRY.findall(old)):
        users = users.replace(entry, b"", 1)
    return users


def _without_list_items(*, old: bytes, users: bytes, derived: bytes) -> bytes:
    """Drop each added line that wiring adds to the same list. Another list has another meaning."""
    old_lines = plain_text.lines(old)
    derived_lines = plain_text.lines(derived)
    derived_places = {}
    for block in differences(old_lines, derived_lines):
        for line in derived_lines[block.new_slice]:
            derived_places[line.strip()] = block.start

    lines = plain_text.lines(users)
    for block in reversed(differences(old_lines, lines)):
        if not block.is_insertion:
            continue
        for number in reversed(range(block.new_start, block.new_end)):
            place = derived_places.get(lines[number].strip())
            if place is None:
                continue
            start, end = sorted([place, block.start])
            if not any(map(_END_OF_A_LIST.search, old_lines[start:end])):
                del lines[number]
    return b"".join(lines)


def imported_modules(data: bytes) -> set[str]:
    """Return the modules that an importer loads, with a star or without."""
    return {name.removesuffix(".*") for name in python_edits.imported_names(data)}


def without_imports(*, old: bytes, users: bytes, modules: set[str]) -> bytes:
    """Return the user's version of an importer, less its new imports of these modules."""
    unwanted = modules - imported_modules(old)
    source = syntax.parse(users)
    used_names = set()
    for statement in source.statements:
        for node in syntax.walk(statement):
            if isinstance(node, ast.Name):
                used_names.add(node.id)

    for statement in reversed(source.statements):
        if not isinstance(statement, ast.ImportFrom) or len(statement.names) != 1:
            continue
        (alias,) = statement.names
        module = f"{statement.module}.{alias.name}".removesuffix(".*")
        if module in unwanted and not alias.asname and alias.name not in used_names:
            start = plain_text.line_start(users, source.start(statement))
            end = plain_text.next_line_start(users, source.end(statement))
            users = users[:start] + users[end:]
    return users


def as_user_wrapper(*, old: bytes, users: bytes) -> bytes | None:
    """Return the `user_wrapper` for an edit of user_ops.py that only imports, and appends code."""
    old_lines = plain_text.lines(old)
    lines = plain_text.lines(users)
    blocks = differences(old_lines, lines)
    if not blocks or not all(block.is_insertion for block in blocks):
        return None
    *import_blocks, last_block = blocks
    if last_block.start != len(old_lines):
        return None

    imports = b""
    for block in import_blocks:
        imports += b"".join(lines[block.new_slice]).strip(b"\r\n") + b"\n"
    body = b"".join(lines[last_block.new_slice]).lstrip(b"\r\n")
    wrapper = plain_text.with_lf(imports + b"\n\n" + body).lstrip(b"\n")
    if not syntax.parses(wrapper):
        return None
    # Whatever else stood among the imports would move to the end of the module.
    if python_edits.appended_part(wrapper) != python_edits.appended_part(plain_text.with_lf(body)):
        return None
    return wrapper
