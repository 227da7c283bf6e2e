"""What the preparation of a prebuilt run decides, and its form in a record."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from tfpatch.effects.results.report import TargetReport
from tfpatch.ground.text.starlark.labels import Label


@dataclass(kw_only=True)
class Prepared:
    """What to build in a ready workspace, and what is known without building."""

    # By their labels in the tree, each with whether it is a test.
    targets: dict[Label, bool] = field(default_factory=dict)
    left_out: list[TargetReport] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    not_covered: list[str] = field(default_factory=list)
    missing_changes: list[str] = field(default_factory=list)
    # The Python packages that the tests need. They are installed anew if the cache has lost them.
    requirements: list[str] = field(default_factory=list)
    needs_pytest: bool = False
    # The generated repository, as `cache.mirror` takes it. It is empty if the rules have errors.
    files: dict[str, bytes | Path] = field(default_factory=dict)

    def leave_out(self, label: Label, cause: str, *, is_test: bool) -> None:
        self.left_out.append(TargetReport(label=str(label), is_test=is_test, cause=cause))

    def as_document(self) -> dict[str, Any]:
        """Return all of this as a value for JSON."""
        links = {}
        texts = {}
        for path, contents in self.files.items():
            if isinstance(contents, Path):
                links[path] = str(contents)
            else:
                texts[path] = os.fsdecode(contents)
        return {
            "targets": {str(label): is_test for label, is_test in self.targets.items()},
            "left_out": [(target.label, target.cause, target.is_test) for target in self.left_out],
            "problems": self.problems,
            "not_covered": self.not_covered,
            "missing_changes": self.missing_changes,
            "requirements": self.requirements,
            "needs_pytest": self.needs_pytest,
            "links": links,
            "texts": texts,
        }

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> Self:
        """Return what `as_document` wrote."""
        prepared = cls(
            problems=document["problems"],
            not_covered=document["not_covered"],
            missing_changes=document["missing_changes"],
            requirements=document["requirements"],
            needs_pytest=document["needs_pytest"],
        )
        for label, is_test in document["targets"].items():
            prepared.targets[Label.parse(label)] = is_test
        for label, cause, is_test in document["left_out"]:
            prepared.leave_out(Label.parse(label), cause, is_test=is_test)
        for path, target in document["links"].items():
            prepared.files[path] = Path(target)
        for path, text in document["texts"].items():
            prepared.files[path] = os.fsencode(text)
        return prepared
