"""Upstream's own tests for changed code: those of the ops and functions that its lines serve."""

import itertools
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from tfpatch.ground.system.errors import Misfit
from tfpatch.model.ops import roles
from tfpatch.model.ops.source_index import SourceIndex
from tfpatch.model.tree.view import Tree, contents
from tfpatch.plan.run.planned_changes import PlannedChanges
from tfpatch.plan.swap.choices import Breadth, CaseName, ChosenTest
from tfpatch.plan.swap.finding import python_cases, python_units, ranking, served
from tfpatch.plan.swap.finding.ranking import Candidate
from tfpatch.plan.swap.finding.served import Served
from tfpatch.plan.swap.finding.spellings import Spelling

_MOST_QUICK_TESTS = 3
# A second test of the same op is worth its time only if it scores this share of the first.
_CLOSE_TO_BEST = 0.7
_TAKES_GRADIENT = re.compile(rb"[Gg]radient|[Jj]acobian")


def of_files(
    planned: PlannedChanges,
    paths: Iterable[str],
    *,
    rebuilt: Mapping[str, Sequence[str]],
    breadth: Breadth,
) -> list[ChosenTest]:
    """Return the tests for some changed files of C++ or Python, the best first.

    `rebuilt` gives the sources that include each changed header. With `Breadth.OWN` the answer is
    what can run quickly: three tests at most, or one for each file if there are more files, and
    only their cases that use what changed.
    """
    index = SourceIndex(planned.tree)
    tests_by_file = []
    for path in paths:
        before = contents(planned.base, path)
        subject = None
        if roles.is_python(path):
            subject = served.by_python(path, before=before, after=index.read(path))
        elif roles.is_cpp(path):
            subject = served.by_cpp(index, path, before=before, includers=rebuilt.get(path, ()))
        if subject:
            tests_by_file.append(_tests_for(index, subject, breadth=breadth, added=planned.added))

    # Each file's best test comes before any file's second best.
    chosen: dict[str, ChosenTest] = {}
    for rank, tests in enumerate(itertools.zip_longest(*tests_by_file)):
        for test in filter(None, tests):
            is_full = breadth is Breadth.OWN and rank > 0 and len(chosen) >= _MOST_QUICK_TESTS
            if test.path in chosen:
                chosen[test.path] = _joined(chosen[test.path], test)
            elif not is_full:
                chosen[test.path] = test
    return list(chosen.values())


def _joined(first: ChosenTest, second: ChosenTest) -> ChosenTest:
    if first.cases is None or second.cases is None:
        return ChosenTest(path=first.path)
    return ChosenTest(path=first.path, cases=first.cases | second.cases)


def _tests_for(
    index: SourceIndex, subject: Served, *, breadth: Breadth, added: Collection[str]
) -> list[ChosenTest]:
    candidates = ranking.candidates(index, subject, widely=breadth is Breadth.ALL)
    # A test that the change adds runs in any case, and must not crowd out upstream's.
    ranked = [candidate for candidate in candidates if candidate.path not in added]
    cpp_tests = [ChosenTest(path=path) for path in _cpp_tests(index.tree, subject)]
    if breadth is Breadth.OWN:
        # A test that is only named after the file takes long, and may never reach the change.
        using = [candidate for candidate in ranked if candidate.targets]
        quick_tests = []
        for candidate in _best(using or ranked, limit=_MOST_QUICK_TESTS):
            cases = _cases_using(index.read(candidate.path), candidate)
            if cases != frozenset():
                quick_tests.append(ChosenTest(path=candidate.path, cases=cases))
        return quick_tests or cpp_tests[:1]

    own = _best(ranked, limit=_MOST_QUICK_TESTS) + ranking.covering(ranked, limit=None)
    for candidate in ranked:
        if candidate.is_named_after_target or candidate.is_named_after_file:
            own.append(candidate)
    paths = [candidate.path for candidate in own]
    paths += [test.path for test in cpp_tests]
    if breadth is Breadth.ALL:
        paths += [candidate.path for candidate in ranked]
    return [ChosenTest(path=path) for path in dict.fromkeys(paths)]


def _best(ranked: Sequence[Candidate], *, limit: int) -> list[Candidate]:
    """Take a test for each op or function, and then those that are nearly as good as the best."""
    best = ranking.covering(ranked, limit=limit)
    for candidate in ranked[:limit]:
        if candidate not in best and candidate.score >= _CLOSE_TO_BEST * ranked[0].score:
            best.append(candidate)
    return best[:limit]


def _cases_using(text: bytes, candidate: Candidate) -> frozenset[CaseName] | None:
    """Return a test's cases that use its targets, or None if it is all about them."""
    if candidate.is_named_after_target or candidate.inherits_cases or not candidate.targets:
        return None
    try:
        module = python_units.units(text)
    except Misfit:
        return None

    cases: set[CaseName] = set()
    for through_gradient in (False, True):
        spellings: list[Spelling] = []
        for target in candidate.targets:
            if target.through_gradient == through_gradient:
                spellings += target.spellings
        seeds = []
        for unit in module:
            if any(spelling.count_in(unit.text) for spelling in spellings):
                seeds.append(unit)
        using = python_cases.plainly_reaching(module, seeds=seeds)
        if using is None:
            return None
        if through_gradient and using:
            using = _with_gradients(module, using)
        cases |= using
    if not cases and candidate.is_named_after_file:
        return None
    return frozenset(cases)


def _with_gradients(
    module: Sequence[python_units.Unit], cases: frozenset[CaseName]
) -> frozenset[CaseName]:
    """Keep the cases that take a gradient, if any can be seen to."""
    seeds = [unit for unit in module if _TAKES_GRADIENT.search(unit.text)]
    differentiating = python_cases.plainly_reaching(module, seeds=seeds) or frozenset()
    return (cases & differentiating) or cases


def _cpp_tests(tree: Tree, subject: Served) -> list[str]:
    """Return the C++ tests beside a changed file, and beside the sources that it serves."""
    if roles.is_python(subject.path):
        return []
    tests = []
    for source in (subject.path, *subject.sources):
        path = posixpath.splitext(source)[0] + roles.CPP_TEST_ENDING
        if tree.read(path) and path not in tests:
            tests.append(path)
    return tests
