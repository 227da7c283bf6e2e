"""Give the verdict on each changed line of a C++ file."""

from collections.abc import Iterator, Mapping

from tfpatch.model.layout import cpp as cpp_layout
from tfpatch.model.ops.roles import SOURCE_ENDING
from tfpatch.plan.swap.lines import cpp_names, cpp_outline, edits
from tfpatch.plan.swap.lines.cpp_control import Control
from tfpatch.plan.swap.lines.cpp_outline import BRANCHING_KEYWORDS, Kind, Node, Outline
from tfpatch.plan.swap.lines.edits import Gap
from tfpatch.plan.swap.proof import Observed

_OP_MACROS = [name.encode() for name in cpp_layout.OP_MACROS]
_KERNEL_MACROS = [name.encode() for name in cpp_layout.KERNEL_MACROS]


def verdicts(
    path: str, *, before: bytes, observed: Observed, sources: Mapping[str, bytes]
) -> Iterator[tuple[int, bool]]:
    """Yield the line of each change to `sources[path]`, and whether that change ran."""
    program = _Program(observed, sources)
    control = program.control(path)
    old = cpp_outline.parse(before)
    new = control.outline
    changes = edits.between(old.text, new.text)

    changed = [index for index in changes.added if new.holds_code(index)]
    places = []
    for gap in changes.gaps:
        removed = [index for index in gap.removed if old.holds_code(index)]
        if not removed:
            continue
        neighbour = _rest_of_statement(gap, removed, old, new)
        if neighbour is None:
            places.append(_place_of_removal(gap, old, control))
        else:
            changed.append(neighbour)
    yield from places

    # The count of an OP_REQUIRES shows that its condition ran, but not its error.
    errors = {index for index in changed if _is_only_for_failure(index, control)}
    changed_checks = {new.owners.get(index) for index in changed if index not in errors}
    for index in changed:
        can_be_shown = index not in errors
        if not can_be_shown:
            check = new.owners[index]
            can_be_shown = check in changed_checks or control.was_never_passed(check)
        yield new.words[index].line, can_be_shown and program.word_ran(path, index)

    if not changed and not places:
        # A new label or a moved brace has no count, but a file with one must not look unchanged.
        for index in changes.added:
            if index in new.owners and new.owners[index].kind in (Kind.BLOCK, Kind.LABEL):
                yield new.words[index].line, False


def _is_only_for_failure(index: int, control: Control) -> bool:
    owner = control.outline.owners.get(index)
    return owner is not None and control.is_only_for_failure(index, owner)


def _rest_of_statement(gap: Gap, removed: list[int], old: Outline, new: Outline) -> int | None:
    """Return a word beside a gap, if only a part of that word's statement was removed."""
    if any(index in old.source.directives for index in gap.removed):
        return None
    owners = {old.owners[index] for index in removed if index in old.owners}
    neighbours = {gap.removed.stop: gap.index, gap.removed.start - 1: gap.index - 1}
    for old_index, index in neighbours.items():
        if old.owners.get(old_index) in owners and index in new.owners and new.holds_code(index):
            return index
    return None


def _place_of_removal(gap: Gap, old: Outline, control: Control) -> tuple[int, bool]:
    """Return the line that stands for removed statements, and whether control got there."""
    new = control.outline
    block = new.root
    for node in new.root.walk():  # outermost first
        is_around = node.span and node.span[0] < gap.index <= node.span[-1]
        if is_around and node.kind in (Kind.BLOCK, Kind.SCOPE):
            block = node
    is_in_macro = any(macro.start < gap.index < macro.stop for macro in new.source.macros)

    inside = block.span if block.parent else range(len(new.words))
    later = range(gap.index, inside.stop)
    earlier = reversed(range(gap.index))
    index = next(filter(new.holds_code, [*later, *earlier]), None)
    line = 1 if index is None else new.words[index].line

    # Control that gets past an `if` or a `switch` need not have taken the branch that is gone.
    removed_nodes = [old.owners.get(index) for index in gap.removed]
    first = removed_nodes[0]
    was_branch = first is None or old.first_word(first) == b"else" or first.kind is Kind.LABEL
    was_conditional = any(index in old.source.directives for index in gap.removed)
    was_macro = any(gap.removed.start in macro for macro in old.source.macros)
    if was_branch or was_conditional or was_macro or is_in_macro or gap.index == 0:
        return line, False
    if not control.is_compiled(new.words[gap.index - 1].line):
        return line, False
    position = len([child for child in block.children if child.span[0] < gap.index])
    return line, control.is_reached(block, position)


class _Program:
    """All the files whose lines were counted."""

    def __init__(self, observed: Observed, sources: Mapping[str, bytes]) -> None:
        self._observed = observed
        self._sources = sources
        self._controls: dict[str, Control] = {}
        self._is_used: dict[tuple[str, int], bool] = {}

    def control(self, path: str) -> Control:
        if path not in self._controls:
            self._controls[path] = Control(
                cpp_outline.parse(self._sources[path]),
                executable=self._observed.executable.get(path, frozenset()),
                ran=self._observed.ran.get(path, frozenset()),
            )
        return self._controls[path]

    def word_ran(self, path: str, index: int) -> bool:
        """Tell whether the code that holds a word ran, or was used by code that did."""
        control = self.control(path)
        outline = control.outline
        line = outline.words[index].line
        owner = outline.owners.get(index)
        if not owner or not control.is_compiled(line):
            return False

        top = [owner, *owner.ancestors()][-1]
        if top.kind is Kind.MACRO:
            return not _may_be_skipped(owner, top, outline) and self._name_ran(path, top.own[0])
        if owner.kind is Kind.STATEMENT:
            return control.word_ran(index, owner)
        if owner.kind is Kind.LABEL and owner.parent:
            return control.is_reached(owner.parent, owner.parent.children.index(owner) + 1)
        if outline.first_word(owner) in _OP_MACROS:
            op = b"".join(outline.texts(owner)[2:3]).strip(b'"').decode(errors="replace")
            return op in self._observed.used_ops
        is_definition = owner.kind in (Kind.FUNCTION, Kind.CLASS, Kind.DECLARATION)
        if is_definition and control.has_evidence(owner):
            return True

        # Each line of an enum stands for the names on it.
        names = cpp_names.declared(outline, owner)
        names_on_line = [name for name in names if outline.words[name].line == line]
        return any(self._name_ran(path, name) for name in names_on_line or names)

    def _name_ran(self, path: str, index: int) -> bool:
        """Tell whether code that ran uses the name that is declared by this word."""
        key = (path, index)
        if key not in self._is_used:
            self._is_used[key] = False  # for declarations that use each other
            self._is_used[key] = any(self.word_ran(*use) for use in self._uses(path, index))
        return self._is_used[key]

    def _uses(self, path: str, index: int) -> Iterator[tuple[str, int]]:
        """Yield the path and index of each word that may mean what this word declares."""
        home = self.control(path).outline
        name = home.words[index].text
        declaration = home.owners[index]
        for user in [path] if path.endswith(SOURCE_ENDING) else self._sources:
            if name not in self._sources[user]:
                continue
            control = self.control(user)
            outline = control.outline
            for use, word in enumerate(outline.words):
                owner = outline.owners.get(use) if word.text == name else None
                if not owner or use in cpp_names.declared(outline, owner):
                    continue
                if control.is_only_for_failure(use, owner):
                    continue
                if declaration.kind is Kind.MACRO:
                    is_visible = _is_defined_at(use, outline, definition=index, home=home)
                else:
                    is_visible = _is_in_scope(use, outline, declaration=declaration, home=home)
                if is_visible:
                    yield user, use


def _is_defined_at(use: int, outline: Outline, *, definition: int, home: Outline) -> bool:
    """Tell whether a use means this definition. Files often define one name again and again."""
    name = home.words[definition].text
    ends = [end for end in _definitions_and_ends(home, name) if end > definition]
    if outline is not home:
        return not ends and not _definitions_and_ends(outline, name)
    if definition < use < min(ends, default=len(home.words)):
        return True
    # A macro may use one that is defined after it.
    namesakes = [macro for macro in home.macros if home.first_word(macro) == name]
    return len(namesakes) <= 1 and any(use in macro for macro in home.source.macros)


def _definitions_and_ends(outline: Outline, name: bytes) -> list[int]:
    """Return the index of each `#define` and `#undef` of a name."""
    indices = [macro.own[0] for macro in outline.macros] + list(outline.source.directives)
    return [index for index in indices if outline.words[index].text in (name, b"#undef " + name)]


def _is_in_scope(use: int, outline: Outline, *, declaration: Node, home: Outline) -> bool:
    """Tell whether a use may mean this declaration. Two classes often name a member alike."""
    classes = [node for node in declaration.ancestors() if node.kind is Kind.CLASS]
    if not classes:
        return True
    before = [word.text for word in outline.words[max(use - 2, 0) : use]]
    is_qualified = before[-1:] in ([b"."], [b"::"]) or before == [b"-", b">"]
    is_of_this = before == [b"-", b">"] and outline.words[use - 3].text == b"this"
    if is_qualified and not is_of_this:
        return True
    class_names = {home.words[index].text for index in cpp_names.declared(home, classes[0])}
    return bool(class_names & cpp_names.classes_around(outline, outline.owners[use]))


def _may_be_skipped(node: Node, macro: Node, outline: Outline) -> bool:
    """Tell whether a part of a macro may not have run although the line that uses it did."""
    # All that a macro makes is counted on that one line.
    bodies = [part for part in macro.walk() if _is_called_apart(part, outline)]
    around = [node, *node.ancestors()]
    if len(bodies) > 1 and any(part in bodies for part in around):
        return True
    for part in around:
        if part.kind is not Kind.BLOCK or not part.parent:
            continue
        if part.parent.is_local_lambda or outline.first_word(part.parent) in BRANCHING_KEYWORDS:
            return True
    return False


def _is_called_apart(node: Node, outline: Outline) -> bool:
    """Tell whether a node in a macro is a function, or a registration, which makes one."""
    first_word = outline.first_word(node)
    if node.kind is Kind.FUNCTION or first_word in _KERNEL_MACROS:
        return True
    has_body = any(child.kind is Kind.BLOCK for child in node.children)
    return node.kind is Kind.STATEMENT and has_body and first_word not in BRANCHING_KEYWORDS
