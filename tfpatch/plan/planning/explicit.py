"""Plans a set's `[[edit]]` entries, which say exactly what to change."""

from contextlib import AbstractContextManager
from functools import partial

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import plain_text, python_edits, syntax
from tfpatch.ground.text.starlark import build_edits, build_file
from tfpatch.ground.text.starlark.rule_editor import RuleEditor
from tfpatch.model.ops import roles
from tfpatch.model.sets.model import Edit, Replacement
from tfpatch.plan.draft import Draft


def apply(draft: Draft, edit: Edit) -> None:
    """Make all the changes of one entry, in the order that the manifest's reference gives."""
    draft.require(edit.file)
    _add_loads(draft, edit)
    _add_rule(draft, edit)
    _change_attributes(draft, edit)
    _change_text(draft, edit)


def _add_loads(draft: Draft, edit: Edit) -> None:
    package = draft.packages.label_of(edit.file).package
    for file, symbols in edit.load.items():
        for symbol in symbols:
            add_load = partial(build_edits.add_load, file=file, symbol=symbol, package=package)
            draft.edit(edit.file, f"load {symbol}", add_load)


def _add_rule(draft: Draft, edit: Edit) -> None:
    if edit.new_rule is None:
        return
    # `after` is only about looks, so a release that lacks that rule gets the new one last.
    anchor = draft.build_file(edit.file).rules.get(edit.after or "")
    draft.add_rule_text(edit.file, "add a rule", text=edit.new_rule, after=anchor)


def _change_attributes(draft: Draft, edit: Edit) -> None:
    for attribute, items in edit.remove.items():
        for item in items:
            with _editing(draft, edit, f"remove {item} from {attribute}") as editor:
                editor.remove_item(attribute, item)

    for attribute, items in edit.add.items():
        with _editing(draft, edit, f"add {', '.join(items)} to {attribute}") as editor:
            editor.add_items(attribute, items)

    for attribute, value in edit.set.items():
        with _editing(draft, edit, f"set {attribute}") as editor:
            editor.set_attribute(attribute, value)


def _editing(draft: Draft, edit: Edit, action: str) -> AbstractContextManager[RuleEditor]:
    """Give an editor for the entry's rule. `action` starts the step's summary."""
    name = edit.rule or ""
    build = draft.build_file(edit.file)
    try:
        call = build.rule(name)
    except Misfit as error:
        raise error.in_file(edit.file) from error
    return draft.editing(edit.file, f"{action} of {name}", call=call)


def _change_text(draft: Draft, edit: Edit) -> None:
    if edit.python_import is not None:
        add_import = partial(python_edits.add_import, line=edit.python_import)
        draft.edit(edit.file, edit.python_import, add_import)
    if edit.replace:
        replace = partial(_replace, replacement=edit.replace, rule=edit.rule)
        draft.edit(edit.file, "replace text", replace)
    if edit.append is not None:
        draft.edit(edit.file, "append text", partial(plain_text.append, text=edit.append))


def _replace(data: bytes, replacement: Replacement, rule: str | None) -> bytes:
    """Replace text within the named rule, or else in the whole file."""
    span = None
    if rule:
        build = build_file.parse(data)
        span = build_edits.span(build, build.rule(rule).node)
    return plain_text.replace(data, replacement.old, replacement.new, replacement.count, span)


def require_valid_syntax(draft: Draft, path: str, *, original: bytes) -> None:
    """Raise Misfit if a file of code parsed before its edits, and no longer does.

    Call this after the file's last edit: it may take several to get from one valid text to another.
    """
    is_code = roles.is_build_file(path) or roles.is_bzl(path) or roles.is_python(path)
    if is_code and syntax.parses(original):
        draft.packages.build_file(path)
