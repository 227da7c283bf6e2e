"""The googletest cases of a C++ test that reach some of its units."""

from collections.abc import Iterable, Sequence

from tfpatch.ground.text import plain_text
from tfpatch.plan.swap.choices import CaseName
from tfpatch.plan.swap.finding.cpp_units import Unit

_CASE_MACROS = (b"TEST", b"TEST_F", b"TEST_P", b"TYPED_TEST", b"TYPED_TEST_P")
_HOOKS = ("SetUp", "TearDown", "~", "operator")


def case_of(unit: Unit) -> CaseName | None:
    """Return the case that a unit is, if it is one."""
    match unit.words:
        case (macro, b"(", suite, b",", name, b")", *_) if macro in _CASE_MACROS:
            return CaseName(group=plain_text.decode(suite), name=plain_text.decode(name))
    return None


def reaching(file: Sequence[Unit], *, seeds: Iterable[Unit]) -> frozenset[CaseName] | None:
    """Return the cases that are among `seeds`, or reach one of them.

    The answer is None where the call of a macro is reached that may make cases.
    """
    cases = set()
    queue = list(seeds)
    seen = set(queue)
    for unit in queue:  # which grows
        names = _names_of(unit)
        if case := case_of(unit):
            cases.add(case)
        elif suite := _suite_configured_by(unit):
            names = {suite}
        elif unit.name == "main" or not (names or _is_benchmark(unit)):
            return None

        for other in file:
            if other not in seen and unit.is_used_by(other, names=names):
                seen.add(other)
                queue.append(other)
    return frozenset(cases)


def _names_of(unit: Unit) -> set[str]:
    """Return the names through which a case may come to run a unit."""
    is_called_for_all = unit.name.startswith(_HOOKS) or unit.name == unit.owner
    is_called_by_base = b"override" in unit.words
    if unit.owner and unit.is_function and not is_called_for_all and not is_called_by_base:
        return {unit.name}
    return set(unit.outer_names)


def _suite_configured_by(unit: Unit) -> str | None:
    """Return the suite to which a unit gives its parameters or its types."""
    match unit.words:
        case (macro, b"(", _, b",", suite, *_) if macro.startswith(b"INSTANTIATE_"):
            return plain_text.decode(suite)
        case (b"TYPED_TEST_SUITE" | b"TYPED_TEST_CASE", b"(", suite, *_):
            return plain_text.decode(suite)
    return None


def _is_benchmark(unit: Unit) -> bool:
    return unit.words[0].startswith((b"BENCHMARK", b"BM_"))
