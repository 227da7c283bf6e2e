"""Making a change in a file that is not the one it was made in, when the old file is known.

A file of rules is merged rule by rule, and any other by its scopes. Where those conflict, the
change is refused. git's merge is not tried as a second chance: it knows no scopes, and what it
could add are the cases in which it puts the change into a twin.
"""

from dataclasses import replace

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import plain_text, syntax
from tfpatch.ground.text.placement.build_merge import AbsentRule, merge_build
from tfpatch.ground.text.placement.carry import Carried, carry
from tfpatch.ground.text.placement.versions import Conflict
from tfpatch.ground.text.starlark import build_file, rule_changes
from tfpatch.ground.text.starlark.build_file import Call
from tfpatch.model.layout import moves
from tfpatch.model.layout.packages import Rule
from tfpatch.model.ops import roles
from tfpatch.plan.draft import Draft


def port(draft: Draft, path: str, old: bytes, new: bytes, summary: str) -> Carried:
    """Make the change from `old` to `new` in the draft's file at `path`.

    Raises Misfit, with the draft untouched, if the tree has changed the same place.
    """
    file = draft.require(path)
    all_versions = (old, new, file.data)
    if any(map(plain_text.is_binary, all_versions)):
        raise Misfit("the tree has another version of this binary file").in_file(path)
    # A file of rules that does not parse, such as a template, is merged like any other text.
    if roles.lists_rules(path) and all(map(syntax.parses, all_versions)):
        return _RulePorter(draft, path, old=old, new=new).port(summary)

    try:
        carried = carry(path, old=old, new=new, current=file.data)
    except Conflict as conflict:
        message = f"{path}:{conflict.line}: {conflict.message}"
        raise Misfit(message, path=path, line=conflict.line) from None
    draft.write(path, replace(file, data=carried.data), summary)
    for old_title, title in carried.renamed.items():
        draft.note(f"{path}: followed {old_title} to {title}")
    return carried


class _RulePorter:
    """Ports a change of a BUILD file, and follows its rules to the packages that now have them."""

    def __init__(self, draft: Draft, path: str, *, old: bytes, new: bytes) -> None:
        self._draft = draft
        self._path = path
        self._package = draft.packages.label_of(path).package
        self._old = plain_text.with_lf(old)
        self._new = plain_text.with_lf(new)
        # The draft gets these only when every rule has been dealt with.
        self._new_contents: dict[str, bytes] = {}  # by path
        self._notes: list[str] = []

    def port(self, summary: str) -> Carried:
        current = self._draft.read(self._path)
        try:
            merged = merge_build(
                old=self._old,
                new=self._new,
                current=plain_text.with_lf(current),
                package=self._package,
            )
        except Misfit as error:
            raise error.in_file(self._path) from None
        self._new_contents[self._path] = merged.data.replace(b"\n", plain_text.newline(current))

        for call in merged.absent_to_remove:
            self._require_gone(call)
        made = list(merged.made)
        upstream = list(merged.upstream)
        for absent in merged.absent_to_edit:
            if self._edit_moved_rule(absent):
                made += absent.edits
            else:
                upstream += absent.edits

        for path, data in self._new_contents.items():
            self._draft.write(path, replace(self._draft.require(path), data=data), summary)
        for note in self._notes:
            self._draft.note(note)
        return Carried(data=self._new_contents[self._path], made=made, upstream=upstream)

    def _new_home(self, call: Call) -> Rule | None:
        """Find the rule of another package that an old rule has become."""
        if not roles.is_build_file(self._path):
            return None  # the rules of `zlib.BUILD` are another repository's
        return moves.new_home(self._draft.packages, self._package, call, self._old)

    def _require_gone(self, call: Call) -> None:
        """Refuse if a rule that the patch removes has only moved."""
        rule = self._new_home(call)
        if rule:
            subject = f"the rule {call.name}, which the patch removes,"
            raise Misfit(f"{subject} has moved to {rule.build_path}").in_file(self._path)

    def _edit_moved_rule(self, absent: AbsentRule) -> bool:
        """Make the patch's change of a rule in its new package. Returns False if it is there."""
        subject = f"the rule {absent.old.name}, which the patch edits,"
        rule = self._new_home(absent.old)
        if not rule:
            raise Misfit(f"{subject} is gone").in_file(self._path)
        # Labels and files are spelt otherwise there, so only edits of attributes can follow it.
        change = rule_changes.between(absent.old, absent.new)
        if not change or change.is_empty:
            raise Misfit(f"{subject} has moved to {rule.build_path}").in_file(self._path)
        respell = moves.translator(self._draft.packages, self._package, rule, self._old)
        change = change.mapped(respell)

        package = rule.label.package
        before = self._new_contents.get(rule.build_path) or self._draft.read(rule.build_path)
        neighbours = build_file.parse(before).rules
        rule_changes.require_no_survivor(change, absent.old, rule.call, package, neighbours)
        after = rule_changes.apply(before, rule.label.name, change, package)

        self._new_contents[rule.build_path] = after
        note = f"followed the rule {absent.old.name} from {self._path} to {rule.build_path}"
        self._notes.append(note)
        return after != before
