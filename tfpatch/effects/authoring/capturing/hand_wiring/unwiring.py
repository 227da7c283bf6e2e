"""Takes an op's hand-made wiring out of a BUILD file. What is left is the user's other edits."""

import ast
import posixpath
from collections.abc import Collection

from tfpatch.effects.authoring.capturing.hand_wiring import counterparts, extras
from tfpatch.effects.authoring.capturing.hand_wiring.counterparts import Counterparts, NotFaithful
from tfpatch.effects.authoring.capturing.hand_wiring.extras import Extra
from tfpatch.ground.text import plain_text, syntax
from tfpatch.ground.text.starlark import build_edits, build_file, rule_changes, sequences
from tfpatch.ground.text.starlark.build_file import BuildFile
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.ground.text.starlark.rule_editor import RuleEditor
from tfpatch.model.layout import naming
from tfpatch.model.layout.packages import Rule, changed_rules
from tfpatch.model.tree.view import contents


class Unwiring:
    """The work on one file, which is done on creation.

    Attributes:
        data: The user's file without the wiring.
        replaced: What was taken out because wiring derives it, in words.
        extras: The entries for what was taken out although wiring does not derive it. These name
            the op's rules or files, and so may fit fewer releases than the op does.
    """

    def __init__(self, path: str, rules: Counterparts, *, moved_imports: Collection[str]) -> None:
        """`moved_imports` has the importers whose new imports wiring makes, there or elsewhere."""
        self.data = contents(rules.by_hand.tree, path)
        self.replaced: list[str] = []
        self.extras: list[Extra] = []
        self._path = path
        self._rules = rules
        self._package = posixpath.dirname(path)
        self._old = rules.unwired.build_file(path)
        self._importers = set()
        for importer in moved_imports:
            if library := rules.by_hand.compiler_of(importer):
                self._importers.add(library.label)

        changes = list(changed_rules(rules.unwired, rules.by_hand, path))
        for rule, old in changes:
            if rule.label in rules.pairs:
                self._remove_paired(rule)
            elif old and rule.call.name:
                self._remove_items(rule, old)
        self._remove_aliases()
        self._follow_new_names()
        for rule, old in changes:
            if not old and rule.is_test and rule.label not in rules.pairs:
                self._move_test(rule)
        self._remove_unused_loads()
        if self.data.split() == self._old.data.split():
            self.data = self._old.data

    @property
    def _build(self) -> BuildFile:
        return build_file.parse(self.data)

    def _remove_paired(self, rule: Rule) -> None:
        name = rule.label.name
        derived_name = self._rules.pairs[rule.label].label.name
        if name == derived_name:
            self.replaced.append(f"the rule {name}")
        else:
            self.replaced.append(f"the rule {name}, by {derived_name}")
        build = self._build
        if rule.call.name:
            self.data = _without_statement(build, build.rule(name).node)
            return

        group = naming.group_of_op_library(name)
        for call in build.unnamed_calls:
            groups = build.strings(call, naming.OP_LIB_NAMES)
            if groups == [group]:
                self.data = _without_statement(build, call.node)
            elif group in groups:
                editor = RuleEditor(build, call, self._package)
                editor.remove_item(naming.OP_LIB_NAMES, group)
                self.data = editor.build.data

    def _remove_items(self, rule: Rule, old: Rule) -> None:
        """Take out of an older rule what was added to it for the op."""
        name = rule.label.name
        for attribute, value in rule.call.attributes.items():
            old_items = old.build.strings(old.call, attribute)
            for item in _direct_strings(value):
                if item not in old_items and self._take(rule, attribute, item):
                    editor = RuleEditor(self._build, self._build.rule(name), self._package)
                    editor.remove_item(attribute, item)
                    self.data = editor.build.data

        # An emptied attribute, or a list that was spread over lines, is no edit to keep.
        build = self._build
        call = build.rule(name)
        change = rule_changes.between(old.call, call)
        old_text = self._old.source.text_of(self._old.rule(name).node)
        has_same_comments = _comments(build.source.text_of(call.node)) == _comments(old_text)
        if change and change.is_empty and has_same_comments:
            start, end = build_edits.span(build, call.node)
            self.data = self.data[:start] + old_text + self.data[end:]

    def _take(self, rule: Rule, attribute: str, item: str) -> bool:
        """Record an item as replaced, or as an extra. Return False if it is not about the op."""
        label = rule.label.sibling(item)
        target = self._rules.of(label)
        derived = self._rules.derived.rule(rule.label)
        is_derived = derived and self._rules.translated(label) in derived.labels(attribute)
        is_for_an_import = target and rule.label in self._importers
        if is_derived or is_for_an_import:
            self.replaced.append(f"{item} in {rule.label.name}")
            return True

        if target:
            if target.label != label and self._rules.is_merged(label):
                raise NotFaithful(f"{rule.label} depends on {label}, which wiring would not make")
            item = target.label.written_in(self._package)
            is_local = not counterparts.is_kernel_or_helper(target)
        elif self._is_listed_again(rule, label):
            is_local = False
        else:
            return False
        table = {"file": self._path, "rule": rule.label.name, "add": {attribute: [item]}}
        self.extras.append(Extra(table=table, labels=(rule.label,), is_local=is_local))
        return True

    def _is_listed_again(self, rule: Rule, label: Label) -> bool:
        """Whether a rule only lists a new file, as those for mobile platforms do."""
        return not rule.compiles and self._rules.by_hand.file_path(label) in self._rules.new_paths

    def _remove_aliases(self) -> None:
        """Remove the aliases of the op's libraries. Derived rules use the libraries themselves."""
        for label in self._rules.pairs:
            alias = Label("", self._package, label.name)
            if alias == label or not self._rules.of(alias) or self._is_used_by_a_macro(label):
                continue
            build = self._build
            call = build.named_calls.get(label.name)
            if call and call.kind == "alias":
                self.data = _without_statement(build, call.node)
            else:
                self.data = _without_loop_item(build, label.name)
            if self.data != build.data:
                self.replaced.append(f"the alias {label.name}")

    def _is_used_by_a_macro(self, library: Label) -> bool:
        """Whether a rule that stays finds an op library by its name, as those of the C++ API do."""
        group = naming.group_of_op_library(library.name)
        rules = self._rules
        for path in rules.build_paths:
            for rule, _ in changed_rules(rules.unwired, rules.by_hand, path):
                if not rule.call.name or rule.label in rules.pairs:
                    continue
                is_wrapper = rule.label.name == naming.wrapper_rule(group)
                if is_wrapper or group in rule.build.strings(rule.call, naming.OP_LIB_NAMES):
                    return True
        return False

    def _follow_new_names(self) -> None:
        """Point what is left at the derived rules."""
        if not self._rules.pairs:
            return
        source = self._build.source
        mentions = []
        for call in self._build.calls:
            is_old = not call.name or call.name in self._old.named_calls
            for attribute, value in call.attributes.items():
                for node in syntax.walk(value):
                    if not isinstance(node, ast.Constant) or attribute == "name":
                        continue
                    text = syntax.string_of(node)
                    if text and text.startswith((":", "//")):
                        mentions.append((source.start(node), source.end(node), text, is_old))

        for start, end, text, is_old in sorted(mentions, reverse=True):
            label = Label.parse(text, self._package)
            target = self._rules.of(label)
            if not target:
                continue
            if is_old and counterparts.is_kernel_or_helper(target):
                raise NotFaithful(f"{self._path} links {label} only under a condition")
            if target.label != label:
                if self._rules.is_merged(label):
                    raise NotFaithful(f"{self._path} needs {label}, which wiring would not make")
                new_text = f'"{target.label.written_in(self._package)}"'
                self.data = plain_text.splice(self.data, start, end, new_text)

    def _move_test(self, rule: Rule) -> None:
        """Give a new test's rule an entry, so that its deps hold the set to no one release."""
        build = self._build
        node = build.rule(rule.label.name).node
        text = plain_text.decode(build.source.text_of(node))
        self.extras.append(extras.of_whole_test(rule, self._rules, text=text))
        self.data = _without_statement(build, node)

    def _remove_unused_loads(self) -> None:
        for symbol in self._build.loads.keys() - self._old.loads.keys():
            build = self._build
            if not _is_used(build, symbol):
                self.data = _without_load(build, symbol)


def _direct_strings(value: ast.expr) -> list[str]:
    """Return the strings of the lists that a sum holds directly."""
    match value:
        case ast.List(elements):
            return list(filter(None, map(syntax.string_of, elements)))
        case ast.BinOp(left, ast.Add(), right):
            return _direct_strings(left) + _direct_strings(right)
    return []


def _comments(text: bytes) -> list[bytes]:
    return [line.partition(b"#")[2] for line in text.splitlines() if b"#" in line]


def _without_statement(build: BuildFile, node: ast.expr) -> bytes:
    """Remove a call, with the comment directly above it and the blank line that sets it off."""
    data = build.data
    start, end = build_edits.span(build, node)
    start = plain_text.line_start(data, start)
    above = plain_text.lines(data[:start])
    below = data[plain_text.next_line_start(data, end) :]

    # Only a comment that a blank line sets off is surely the call's own.
    top = len(above)
    while top and above[top - 1].startswith(b"#"):
        top -= 1
    is_followed_by_a_gap = not below or below.startswith((b"\n", b"\r\n"))
    if top and not above[top - 1].strip() and is_followed_by_a_gap:
        del above[top - 1 :]
    return b"".join(above) + below


def _without_loop_item(build: BuildFile, item: str) -> bytes:
    """Remove a string from the list over which a top-level comprehension runs."""
    for statement in build.source.statements:
        match statement:
            case ast.Expr(ast.ListComp(generators=[ast.comprehension(iter=ast.List() as items)])):
                for element in items.elts:
                    if syntax.string_of(element) == item:
                        return sequences.remove(build.source, outer=items, element=element)
    return build.data


def _is_used(build: BuildFile, symbol: str) -> bool:
    for statement in build.source.statements:
        for node in syntax.walk(statement):
            if isinstance(node, ast.Name) and node.id == symbol:
                return True
    return False


def _without_load(build: BuildFile, symbol: str) -> bytes:
    for load in build.load_calls:
        _, *symbols = load.args
        for element in symbols:
            if syntax.string_of(element) != symbol:
                continue
            if len(symbols) == 1 and not load.keywords:
                return _without_statement(build, load)
            if element is symbols[-1] and load.lineno == load.end_lineno:  # it has no comma
                previous_end = build.source.end(load.args[-2])
                return build.data[:previous_end] + build.data[build.source.end(element) :]
            return sequences.remove(build.source, outer=load, element=element)
    return build.data
