"""The result of a build or a test run, as a value, as JSON and as JUnit XML."""

import re
from dataclasses import asdict, dataclass, field
from typing import Any
from xml.etree import ElementTree

PASSED, FAILED, SKIPPED, BUILT, NOT_RUN = "passed", "failed", "skipped", "built", "not-run"


@dataclass(frozen=True)
class Case:
    name: str
    result: str  # passed, failed or skipped
    seconds: float = 0.0
    message: str = ""


@dataclass
class Outcome:
    label: str
    is_test: bool
    result: str = NOT_RUN  # passed, failed, built or not-run
    cause: str = ""
    cached: bool = False
    seconds: float = 0.0
    cases: list[Case] = field(default_factory=list)
    log: str | None = None
    log_tail: str = ""


@dataclass
class Report:
    command: str  # build or test
    targets: list[Outcome]
    problems: list[str] = field(default_factory=list)  # failures that belong to no one target
    not_covered: list[str] = field(default_factory=list)
    wheel: str | None = None  # the version that stood in for the rest of TensorFlow
    public_names: list[str] = field(default_factory=list)  # seen in the generated API

    @property
    def result(self) -> str:
        results = {outcome.result for outcome in self.targets}
        if self.problems or FAILED in results:
            return FAILED
        return PASSED if (PASSED if self.command == "test" else BUILT) in results else NOT_RUN

    @property
    def exit_status(self) -> int:
        return {PASSED: 0, FAILED: 1, NOT_RUN: 3}[self.result]

    def as_document(self) -> dict[str, Any]:
        return {"result": self.result, **asdict(self)}

    def as_junit(self) -> bytes:
        root = ElementTree.Element("testsuites", name="tfpatch")
        for outcome in self.targets:
            cases = list(outcome.cases)
            if outcome.result in (FAILED, NOT_RUN) and all(case.result != FAILED for case in cases):
                result = FAILED if outcome.result == FAILED else SKIPPED
                cases.append(Case(outcome.label, result, message=f"{outcome.cause}\n{outcome.log_tail}".strip()))
            if cases:
                _add_suite(root, outcome.label, cases)
        if self.problems:
            _add_suite(root, "tfpatch", [Case(text.splitlines()[0], FAILED, message=text) for text in self.problems])
        for key in ("tests", "failures", "skipped"):
            root.set(key, str(sum(int(suite.attrib[key]) for suite in root)))
        ElementTree.indent(root)
        return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _add_suite(root: ElementTree.Element, name: str, cases: list[Case]) -> None:
    results = [case.result for case in cases]
    counts = {"tests": len(cases), "failures": results.count(FAILED), "skipped": results.count(SKIPPED)}
    suite = ElementTree.SubElement(root, "testsuite", {key: str(n) for key, n in counts.items()}, name=name)
    for case in cases:
        element = ElementTree.SubElement(
            suite, "testcase", classname=name, name=_legal(case.name), time=f"{case.seconds:.3f}"
        )
        if case.result != PASSED:
            message = _legal(case.message)
            tag = "failure" if case.result == FAILED else "skipped"
            ElementTree.SubElement(element, tag, message=message.partition("\n")[0]).text = message


def _legal(text: str) -> str:
    """XML has no way to hold most control characters."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "?", text)
