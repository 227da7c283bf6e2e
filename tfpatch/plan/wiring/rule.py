"""What a wiring rule is: a finding code, a test of a tree, and the edit that passes the test."""

from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple

from tfpatch.model.ops.anatomy import Anatomy
from tfpatch.model.sets.model import XlaKernel
from tfpatch.plan.draft import Draft
from tfpatch.plan.findings import Finding
from tfpatch.plan.subject import Subject
from tfpatch.plan.wiring.parts import Parts, XlaParts


class Code(NamedTuple):
    """The code of a rule's findings. Users list it under `ignore`, so it is never renamed."""

    name: str
    description: str  # one sentence that says what is wrong


class WiringRule:
    """One thing that a tree must have for an op. List each subclass in `rules.RULES`.

    `apply` and `check --fix` call the `satisfy` methods, and `check` calls the `check` methods.
    Most rules override `satisfy` and `check_op`. A method that is not overridden does nothing.
    """

    code: ClassVar[Code]

    # False if `satisfy` needs facts that only a manifest states, so that `check --fix` cannot help.
    is_fixable: ClassVar[bool] = True

    # Plain lists to which `satisfy` adds lines, where a new line changes no existing op. An edit of
    # a file that tfpatch does not know counts as changed code, and keeps tests off the wheel.
    list_files: ClassVar[tuple[str, ...]] = ()

    def satisfy(self, draft: Draft, parts: Parts) -> None:
        """Make the edits that an `[[op]]` lacks, and no others. Raise Misfit if there is no way.

        The tree may meet the rule already, and other ops may share these files.
        """

    def satisfy_xla(self, draft: Draft, kernel: XlaKernel, parts: XlaParts) -> None:
        """Do as `satisfy` does, for an `[[xla_kernel]]`."""

    def check_op(self, subject: Subject, op: Anatomy) -> Iterable[Finding]:
        """Yield a finding for each way in which the tree does not meet the rule for this op."""
        return ()

    def check_file(self, subject: Subject, path: str) -> Iterable[Finding]:
        """Yield the findings for one C++ or Python source: an op's, or one that has changed."""
        return ()

    def check_changes(self, subject: Subject) -> Iterable[Finding]:
        """Yield the findings for the changes as a whole, whatever op they belong to."""
        return ()

    def finding(self, *, file: str, line: int, cause: str, fix: str, **facts: Any) -> Finding:
        """Make a finding with this rule's code. `facts` are any further fields of Finding."""
        return Finding(code=self.code.name, file=file, line=line, cause=cause, fix=fix, **facts)
