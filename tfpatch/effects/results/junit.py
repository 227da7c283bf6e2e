"""JUnit XML: reading a test's, and writing ours."""

import re
from collections.abc import Iterable, Iterator
from xml.etree import ElementTree

from tfpatch.effects.results.report import FAILED, NOT_RUN, PASSED, SKIPPED, Case, Report

Suite = tuple[str, list[Case]]


def read(xml: str) -> list[Case]:
    """Return the cases of a test's report, or none if it cannot be parsed."""
    try:
        root = ElementTree.fromstring(xml)
    except ElementTree.ParseError:
        return []
    cases = []
    for element in root.iter("testcase"):
        case = _case(element)
        # test_session is a method of TensorFlow's TestCase that only looks like a test. It is
        # skipped, or it passes where a class has a setUp of its own.
        if case.result == FAILED or not case.name.endswith(".test_session"):
            cases.append(case)
    return cases


def _case(element: ElementTree.Element) -> Case:
    group = element.get("classname", "").removeprefix("__main__.")
    problems = [*element.iter("failure"), *element.iter("error")]
    is_skipped = (
        element.get("status") == "notrun"
        or element.get("result") in ("skipped", "suppressed")
        or element.find("skipped") is not None
    )
    if problems:
        result = FAILED
    elif is_skipped:
        result = SKIPPED
    else:
        result = PASSED
    messages = [problem.get("message") or problem.text or "" for problem in problems]
    return Case(
        name=f"{group}.{element.get('name')}".lstrip("."),
        result=result,
        seconds=float(element.get("time") or 0),
        message="\n".join(messages).strip(),
        is_unfinished=element.get("result") == "interrupted",
    )


def suites_of(report: Report, prefix: str = "") -> Iterator[Suite]:
    for outcome in report.targets:
        cases = list(outcome.cases)
        if outcome.result in (FAILED, NOT_RUN) and all(case.result != FAILED for case in cases):
            result = FAILED if outcome.result == FAILED else SKIPPED
            cases.append(
                Case(outcome.label, result, message=f"{outcome.cause}\n{outcome.log_tail}".strip())
            )
        if cases:
            yield prefix + outcome.label, cases
    if report.problems:
        yield (
            f"{prefix}tfpatch",
            [Case(text.splitlines()[0], FAILED, message=text) for text in report.problems],
        )


def write(suites: Iterable[Suite]) -> bytes:
    root = ElementTree.Element("testsuites", name="tfpatch")
    for name, cases in suites:
        _add_suite(root, _legal(name), cases)
    for key in ("tests", "failures", "skipped"):
        root.set(key, str(sum(int(suite.attrib[key]) for suite in root)))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _add_suite(root: ElementTree.Element, name: str, cases: list[Case]) -> None:
    results = [case.result for case in cases]
    counts = {
        "tests": len(cases),
        "failures": results.count(FAILED),
        "skipped": results.count(SKIPPED),
    }
    suite = ElementTree.SubElement(
        root, "testsuite", {key: str(n) for key, n in counts.items()}, name=name
    )
    for case in cases:
        element = ElementTree.SubElement(
            suite, "testcase", classname=name, name=_legal(case.name), time=f"{case.seconds:.3f}"
        )
        if case.result != PASSED:
            message = _legal(case.message)
            tag = "failure" if case.result == FAILED else "skipped"
            ElementTree.SubElement(element, tag, message=message.partition("\n")[0]).text = message
        elif case.message:
            ElementTree.SubElement(element, "system-out").text = _legal(case.message)


def _legal(text: str) -> str:
    """XML has no way to hold most control characters."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "?", text)
