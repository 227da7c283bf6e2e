"""JUnit XML: reading the report that a test writes, and writing tfpatch's own."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple
from xml.etree import ElementTree

from tfpatch.effects.results import evidence
from tfpatch.effects.results.report import Case, CaseVerdict, Result, RunReport, TargetReport

# XML has no way to hold most control characters, or half of a surrogate pair.
_ILLEGAL_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Suite(NamedTuple):
    """One `<testsuite>` element: the cases of a target, or of a release in the matrix."""

    name: str
    cases: list[Case]


def read(xml: str) -> list[Case]:
    """Return the cases of a test's report, or none if it cannot be parsed."""
    try:
        root = ElementTree.fromstring(xml)
    except ElementTree.ParseError:
        return []

    cases = []
    for element in root.iter("testcase"):
        case = _read_case(element)
        # test_session is a method of TensorFlow's TestCase that only looks like a test. It is
        # skipped, or it passes where a class has a setUp of its own.
        if case.name.endswith(".test_session") and case.result is not CaseVerdict.FAILED:
            continue
        cases.append(case)
    return cases


def _read_case(element: ElementTree.Element) -> Case:
    """Read one `<testcase>`, as absl, googletest or `inside/case_report.py` writes it."""
    failures = [*element.iter("failure"), *element.iter("error")]
    if failures:
        result = CaseVerdict.FAILED
    elif _is_skipped(element):
        result = CaseVerdict.SKIPPED
    else:
        result = CaseVerdict.PASSED

    class_name = element.get("classname", "").removeprefix("__main__.")
    messages = [failure.get("message") or failure.text or "" for failure in failures]
    skip = element.find("skipped")
    return Case(
        skip_reason="" if skip is None else skip.get("message", ""),
        name=f"{class_name}.{element.get('name')}".lstrip("."),
        result=result,
        seconds=float(element.get("time") or 0),
        message="\n".join(messages).strip(),
        is_unfinished=element.get("result") == "interrupted",
    )


def _is_skipped(element: ElementTree.Element) -> bool:
    """Return whether a case is marked as skipped. Each framework has its own way to say so."""
    return (
        element.get("status") == "notrun"
        or element.get("result") in ("skipped", "suppressed")
        or element.find("skipped") is not None
    )


def suites_of(report: RunReport, prefix: str = "") -> Iterator[Suite]:
    """Yield a suite for each target that has something to show, and one for the run's problems.

    `prefix` starts each suite's name, and keeps several runs apart in one file.
    """
    for target in report.targets:
        cases = _cases_to_show(target)
        if cases:
            cases = [_with_baseline(case, report) for case in cases]
            yield Suite(name=prefix + target.label, cases=cases)

    changed_files = _cases_of_changed_files(report)
    if changed_files:
        yield Suite(name=f"{prefix}changed files", cases=changed_files)

    failures = []
    for problem in report.problems:
        headline = problem.splitlines()[0]
        failures.append(Case(name=headline, result=CaseVerdict.FAILED, message=problem))
    if failures:
        yield Suite(name=f"{prefix}tfpatch", cases=failures)


def _with_baseline(case: Case, report: RunReport) -> Case:
    """Add to a case how it went without the change. One that is excused counts as skipped."""
    effect = evidence.effect_on(case)
    if not effect or not report.baseline:
        return case
    sentence = evidence.describe_effect(effect, case, baseline=report.baseline)
    message = f"It {sentence}.\n{case.message}".strip()
    if case.is_excused:
        return replace(case, result=CaseVerdict.SKIPPED, message=message)
    return replace(case, message=message)


def _cases_of_changed_files(report: RunReport) -> list[Case]:
    """Return a case for each file that was to be swapped in. It is skipped unless a line ran."""
    cases = []
    for path, reason in report.refusals.items():
        cases.append(Case(name=path, result=CaseVerdict.SKIPPED, message=f"refused: {reason}"))
    for file in report.coverage:
        result = CaseVerdict.PASSED if file.ran else CaseVerdict.SKIPPED
        cases.append(Case(name=file.path, result=result, message=evidence.describe_coverage(file)))
    return cases


def _cases_to_show(target: TargetReport) -> list[Case]:
    """Return a target's cases, and one more for the target itself if they hide its result.

    CI shows only cases. Without the extra one, a target that did not build would look green.
    """
    if target.has_case(CaseVerdict.FAILED):
        return list(target.cases)
    if target.result is Result.FAILED:
        result = CaseVerdict.FAILED
    elif target.result is Result.NOT_RUN:
        result = CaseVerdict.SKIPPED
    else:
        return list(target.cases)
    message = f"{target.cause}\n{target.log_tail}".strip()
    return [*target.cases, Case(name=target.label, result=result, message=message)]


def write(suites: Iterable[Suite]) -> bytes:
    """Return the suites as a JUnit XML file."""
    root = ElementTree.Element("testsuites", name="tfpatch")
    every_case = []
    for name, cases in suites:
        suite_name = _legal(name)
        suite = ElementTree.SubElement(root, "testsuite", _counts(cases), name=suite_name)
        for case in cases:
            _write_case(suite, case, suite_name=suite_name)
        every_case += cases
    root.attrib.update(_counts(every_case))

    ElementTree.indent(root)
    xml: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return xml + b"\n"


def _counts(cases: list[Case]) -> dict[str, str]:
    """Return the attributes in which JUnit sums up some cases."""
    results = Counter(case.result for case in cases)
    return {
        "tests": str(len(cases)),
        "failures": str(results[CaseVerdict.FAILED]),
        "skipped": str(results[CaseVerdict.SKIPPED]),
    }


def _write_case(suite: ElementTree.Element, case: Case, *, suite_name: str) -> None:
    """Add a `<testcase>` to a suite."""
    element = ElementTree.SubElement(
        suite,
        "testcase",
        classname=suite_name,
        name=_legal(case.name),
        time=f"{case.seconds:.3f}",
    )
    message = _legal(case.message)
    if case.result is CaseVerdict.PASSED:
        if message:
            ElementTree.SubElement(element, "system-out").text = message
        return

    tag = "failure" if case.result is CaseVerdict.FAILED else "skipped"
    headline = message.partition("\n")[0]
    ElementTree.SubElement(element, tag, message=headline).text = message


def _legal(text: str) -> str:
    return _ILLEGAL_IN_XML.sub("?", text)
