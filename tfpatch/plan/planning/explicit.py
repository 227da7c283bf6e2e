"""[[edit]] entries."""

import posixpath
from functools import partial

from tfpatch.ground.text import plain_text, python_edits, syntax
from tfpatch.ground.text.starlark import build_edits, build_file
from tfpatch.model.layout.packages import BUILD_NAMES
from tfpatch.model.sets.model import Edit, Replacement
from tfpatch.plan.draft import Draft


def apply(draft: Draft, edit: Edit) -> None:
    draft.require(edit.file)
    change = partial(draft.edit, edit.file)
    package = draft.packages.label_of(edit.file).package
    rule = edit.rule or ""
    for file, symbols in edit.load.items():
        for symbol in symbols:
            change(
                f"load {symbol}",
                partial(build_edits.add_load, file=file, symbol=symbol, package=package),
            )
    if edit.new_rule is not None:
        # `after` is only about looks, so a release that lacks that rule gets the new one last.
        anchor = draft.packages.build_file(edit.file).rules.get(edit.after or "")
        change("add a rule", partial(build_edits.add_rule, rule=edit.new_rule, after=anchor))
    for attribute, items in edit.remove.items():
        for item in items:
            remove = partial(
                build_edits.remove_item, which=rule, attribute=attribute, item=item, package=package
            )
            change(f"remove {item} from {attribute} of {rule}", remove)
    for attribute, items in edit.add.items():
        add = partial(
            build_edits.add_items, which=rule, attribute=attribute, items=items, package=package
        )
        change(f"add {', '.join(items)} to {attribute} of {rule}", add)
    for attribute, value in edit.set.items():
        set_value = partial(build_edits.set_attribute, which=rule, attribute=attribute, value=value)
        change(f"set {attribute} of {rule}", set_value)
    if edit.python_import is not None:
        change(edit.python_import, partial(python_edits.add_import, line=edit.python_import))
    if edit.replace:
        change("replace text", partial(_replace, replacement=edit.replace, rule=rule))
    if edit.append is not None:
        change("append text", partial(plain_text.append, text=edit.append))


def check_syntax(draft: Draft, path: str, original: bytes) -> None:
    """For the file's last edit: it may take several to get from one valid text to the next."""
    is_code = posixpath.basename(path) in BUILD_NAMES or path.endswith((".bzl", ".py"))
    if is_code and syntax.parses(original):
        draft.packages.build_file(path)


def _replace(data: bytes, replacement: Replacement, rule: str) -> bytes:
    span = None
    if rule:
        build = build_file.parse(data)
        span = build_edits.span(build, build.rule(rule).node)
    return plain_text.replace(data, replacement.old, replacement.new, replacement.count, span)
