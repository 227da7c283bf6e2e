"""Tell from the counts of lines which statements of a C++ function ran.

A count belongs to a line and not to a statement. It vouches for a statement only if nothing else
on that line could have earned it. On `if (x) return;` it vouches for the condition alone. On
`} else if (x) {` it may be that of a destructor in the branch before.
"""

import functools
from collections import defaultdict
from collections.abc import Set

from tfpatch.plan.swap.lines.cpp_outline import MACRO_NAME, Kind, Node, Outline

# These macros evaluate their arguments from the third on only if the check fails.
_CHECKS = (b"OP_REQUIRES", b"OP_REQUIRES_ASYNC")
_FIRST_ARGUMENT_OF_FAILURE = 2
# The wheel's NDEBUG leaves nothing of these.
_DEBUG_CHECKS = (b"DCHECK", b"TF_DCHECK", b"assert", b"eigen_assert")
_JUMPS = (b"return", b"break", b"continue", b"goto", b"throw")


class Control:
    """The counts of one file, read with its outline."""

    def __init__(self, outline: Outline, *, executable: Set[int], ran: Set[int]) -> None:
        self.outline = outline
        self._executable = executable
        self._ran = ran
        self._has_evidence: dict[Node, bool] = {}

    def is_compiled(self, line: int) -> bool:
        """Tell whether a line is outside any `#if`, or in a branch that has code."""
        branch = self.outline.source.branch_around(line)
        return branch is None or any(other in branch for other in self._executable)

    def has_evidence(self, node: Node) -> bool:
        """Tell whether a count vouches for a node, or for something within it."""
        if node not in self._has_evidence:
            is_counted = any(self._vouches(line, node) for line in self._lines(node))
            self._has_evidence[node] = is_counted or any(map(self.has_evidence, node.children))
        return self._has_evidence[node]

    def word_ran(self, index: int, statement: Node) -> bool:
        """Tell whether the part of a statement that holds this word ran."""
        if self.outline.first_word(statement).startswith(_DEBUG_CHECKS):
            return False
        line = self.outline.words[index].line
        counted = [own for own in self._lines(statement) if own in self._executable]
        if self._is_in_doubtful_arm(index, statement):
            return False

        # A line with no code of its own goes with the last one that has some.
        line = max((own for own in counted if own <= line), default=line)
        if line in counted and line not in self._ran:
            return False
        if self.has_evidence(statement):
            return True
        if any(self._speaks_for(own, statement) for own in counted):
            return False
        assert statement.parent
        return self.is_reached(statement.parent, statement.parent.children.index(statement))

    def is_reached(self, block: Node, position: int) -> bool:
        """Tell whether control got to the place before a block's child at this position."""
        if block.kind is not Kind.BLOCK:
            return False
        for later in block.children[position:]:
            if self._may_be_jumped_to(later):
                break
            if later.kind is not Kind.CLASS and self.has_evidence(later):
                return True

        for earlier in reversed(block.children[:position]):
            if earlier.kind is Kind.LABEL or self._may_leave(earlier):
                return False
            if earlier.kind is not Kind.CLASS and self.has_evidence(earlier):
                return True

        owner = block.parent
        assert owner
        if owner.kind is Kind.BLOCK:
            return self.is_reached(owner, owner.children.index(block))
        return owner.kind is Kind.FUNCTION and self.has_evidence(owner)

    def is_only_for_failure(self, index: int, statement: Node) -> bool:
        """Tell whether a word is in the error of an OP_REQUIRES, whose count is the check's."""
        if self.outline.first_word(statement) not in _CHECKS:
            return False
        depth = 0
        commas = 0
        for own, text in zip(statement.own, self.outline.texts(statement), strict=True):
            if own >= index:
                break
            depth += _change_of_depth(text)
            if text == b"," and depth == 1:
                commas += 1
        return commas >= _FIRST_ARGUMENT_OF_FAILURE

    def was_never_passed(self, check: Node) -> bool:
        """Tell whether the statement after a check has code, none of which ran.

        If the check ran, it then failed each time, and so its error ran too.
        """
        assert check.parent
        following = check.parent.children[check.parent.children.index(check) + 1 :]
        if check.parent.kind is not Kind.BLOCK:
            return False
        for statement in following:
            counted = self._lines(statement) & self._executable
            if counted:
                return not counted & self._ran and not self.has_evidence(statement)
        return False

    def _is_in_doubtful_arm(self, index: int, statement: Node) -> bool:
        """Tell whether a word is in an arm of `?:` below its condition that may not have run.

        g++ credits one of the arms with the code that follows both. So an arm's count shows that
        it ran only if the other arm has none.
        """
        words = self.outline.words
        for question in statement.own:
            if words[question].text != b"?" or words[question - 1].line == words[index].line:
                continue
            arms = self._arms(question, statement)
            if index not in arms[0] + arms[1]:
                continue
            other_arm = arms[1] if index in arms[0] else arms[0]
            counted = {words[other].line for other in other_arm if self._has_code(other)}
            if not counted or any(line in self._ran for line in counted):
                return True
        return False

    def _has_code(self, index: int) -> bool:
        return self.outline.words[index].line in self._executable

    def _arms(self, question: int, statement: Node) -> tuple[list[int], list[int]]:
        """Return the words of the two arms that follow a `?`."""
        arms: tuple[list[int], list[int]] = ([], [])
        arm = arms[0]
        depth = 0
        open_questions = 0
        for index in statement.own[statement.own.index(question) :]:
            text = self.outline.words[index].text
            depth += _change_of_depth(text)
            if depth < 0 or (depth == 0 and text in (b",", b";")):
                break
            if depth == 0 and text == b"?":
                open_questions += 1
            elif depth == 0 and text == b":":
                open_questions -= 1
                if open_questions == 0:
                    arm = arms[1]
            arm.append(index)
        return arms

    def _lines(self, node: Node) -> set[int]:
        return {self.outline.words[index].line for index in node.own}

    def _vouches(self, line: int, node: Node) -> bool:
        return line in self._ran and self._speaks_for(line, node)

    def _speaks_for(self, line: int, node: Node) -> bool:
        """Tell whether a count on this line, whatever earned it, would show that a node ran."""
        if node.kind not in (Kind.STATEMENT, Kind.FUNCTION, Kind.DECLARATION):
            return False
        if node.is_local_lambda:
            return False  # its head is also counted when the lambda is made
        return all(self._implies(other, node, line) for other in self._nodes_on_line[line])

    def _implies(self, other: Node, node: Node, line: int) -> bool:
        """Tell whether `node` has run if `other` has earned a count on this line."""
        if other is node or node in other.ancestors():
            return True
        if other.kind is Kind.BLOCK:
            return not self._may_clean_up(other, line)
        if other.kind is Kind.FUNCTION:
            first_statements = other.children[0].children[:1]
            return node in first_statements and not other.is_local_lambda
        if other.kind is Kind.STATEMENT:
            return node.parent in list(other.ancestors()) and other.span[0] > node.span[-1]
        return True

    def _may_clean_up(self, block: Node, line: int) -> bool:
        """Tell whether a block of several lines ends on this line, and may have run."""
        words = self.outline.words
        first_line = words[block.span[0]].line
        if words[block.own[-1]].text != b"}" or words[block.own[-1]].line != line:
            return False
        inner_lines = [own for own in range(first_line + 1, line) if own in self._executable]
        if not inner_lines:
            return first_line < line
        return any(own in self._ran for own in inner_lines)

    @functools.cached_property
    def _nodes_on_line(self) -> dict[int, set[Node]]:
        nodes = defaultdict(set)
        for index, owner in self.outline.owners.items():
            nodes[self.outline.words[index].line].add(owner)
        return nodes

    def _may_be_jumped_to(self, node: Node) -> bool:
        """Tell whether a node is a label, or a macro in a `switch`, which may hold one."""
        if node.kind is Kind.LABEL:
            return True
        owner = node.parent.parent if node.parent else None
        is_in_switch = owner is not None and self.outline.first_word(owner) == b"switch"
        return is_in_switch and bool(MACRO_NAME.fullmatch(self.outline.first_word(node)))

    def _may_leave(self, node: Node) -> bool:
        """Tell whether control may fail to get past a node. Any macro may hold a `return`."""
        if node.kind in (Kind.FUNCTION, Kind.CLASS):
            return False
        first_word = self.outline.first_word(node)
        may_jump = first_word in _JUMPS or MACRO_NAME.fullmatch(first_word)
        if node.kind is Kind.STATEMENT and may_jump:
            return True
        return any(map(self._may_leave, node.children))


def _change_of_depth(text: bytes) -> int:
    if text in (b"(", b"[", b"{"):
        return 1
    return -1 if text in (b")", b"]", b"}") else 0
