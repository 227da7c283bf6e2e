"""Ranks TensorFlow's Python tests by how likely each is to run the changed lines of a file."""

import math
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from tfpatch.model.layout import naming, places
from tfpatch.model.ops import roles
from tfpatch.model.ops.source_index import SourceIndex
from tfpatch.plan.swap.finding import spellings
from tfpatch.plan.swap.finding.served import Served
from tfpatch.plan.swap.finding.spellings import Spelling

_TEST_FOLDERS = (places.PYTHON, places.XLA_TESTS)
_BASE_ENDING = "_base.py"
# Each op or function costs a search of all the tests, and an op's wrappers one of the modules.
_MOST_TARGETS = 24
_MOST_OPS_WITH_WRAPPERS = 8

# What counts for a test. Each doubling of its uses of a name counts for 1.
_NAMED_AFTER_TARGET = 8
_NAMED_AFTER_FILE = 6
_NAMED_ALIKE = 3  # if all the words of its name are among the op's, and less for fewer
_AMONG_KERNEL_TESTS = 2
_USES_IN_PASSING = -5  # a test of Keras or of datasets, for a change that is in neither
_RUNS_XLA = 20  # where only XLA reaches the change
# For what is a step further away: an op's gradient, or the caller of a changed function.
_WEIGHT_OF_INDIRECT = 0.6

_NOISE_IN_NAMES = re.compile(r"_(test|ops?|v\d|dataset|impl|kernels?|functor|cpu)(?=_|$)")
_COMPILES = re.compile(rb"(jit|experimental)_compile=True")


@dataclass(frozen=True, kw_only=True)
class Target:
    """An op or a function to find tests of."""

    name: str
    spellings: tuple[Spelling, ...]
    weight: float = 1
    through_gradient: bool = False
    is_op: bool = True  # an op's name is unique, while many modules have a `load`


@dataclass(kw_only=True)
class Candidate:
    """A test that may reach the change."""

    path: str
    score: float = 0
    targets: list[Target] = field(default_factory=list)  # those that it uses or is named after
    is_named_after_target: bool = False
    is_named_after_file: bool = False
    inherits_cases: bool = False  # those that use a target are in a module of bases


def candidates(index: SourceIndex, served: Served, *, widely: bool) -> list[Candidate]:
    """Return the tests that use what a change serves, or are named after it, the best first."""
    folders = _folders(served)
    targets = _targets(index, served, widely=widely)
    tests_by_topic: dict[str, list[str]] = {}
    for path in index.files(folders, roles.PYTHON_TEST_ENDING):
        tests_by_topic.setdefault(_topic(naming.stem(path)), []).append(path)

    tests_with_bases = _tests_with_bases(index, folders)

    by_path: dict[str, Candidate] = {}
    for target in targets:
        paths = list(tests_by_topic.get(_topic(target.name), ()))
        for spelling in target.spellings:
            paths += _tests_with(index, spelling, folders=folders)
        for path in dict.fromkeys(paths):
            _weigh(by_path, path, text=index.read(path), target=target)
        for path, base in tests_with_bases.items():
            if _weigh(by_path, path, text=index.read(base), target=target, by_name=False):
                by_path[path].inherits_cases = True

    for source in (served.path, *served.sources):
        for path in tests_by_topic.get(_topic(naming.stem(source)), ()):
            is_beside = path == source.removesuffix(roles.PYTHON_ENDING) + roles.PYTHON_TEST_ENDING
            if path in by_path or is_beside or not targets or _is_of_one_op(source):
                candidate = by_path.setdefault(path, Candidate(path=path))
                if not candidate.is_named_after_file:
                    candidate.score += _NAMED_AFTER_FILE * (2 if is_beside else 1)
                candidate.is_named_after_file = True

    ranked = []
    for path, candidate in by_path.items():
        if _can_run(path, index.read(path), served=served):
            candidate.score += _score_of_place(path, served=served)
            ranked.append(candidate)
    return sorted(ranked, key=lambda candidate: (-candidate.score, candidate.path))


def _folders(served: Served) -> tuple[str, ...]:
    if roles.is_python(served.path) and not served.path.startswith(_TEST_FOLDERS):
        return (*_TEST_FOLDERS, posixpath.dirname(served.path))
    return _TEST_FOLDERS


def _targets(index: SourceIndex, served: Served, *, widely: bool) -> list[Target]:
    limit = None if widely else _MOST_TARGETS
    targets = []
    gradients = dict.fromkeys(served.gradients[:limit], 1.0)
    for position, op in enumerate(served.ops[:limit]):
        with_wrappers = widely or position < _MOST_OPS_WITH_WRAPPERS
        uses = spellings.of_op(index, op, with_wrappers=with_wrappers)
        if uses.classes and not _is_spelt(index, uses.spellings):
            # No test calls the method, but one that makes the class may come to run it.
            targets.append(Target(name=op, spellings=uses.classes, weight=_WEIGHT_OF_INDIRECT))
        else:
            targets.append(Target(name=op, spellings=uses.spellings))
        for forward_op in uses.gradient_of:
            gradients.setdefault(forward_op, _WEIGHT_OF_INDIRECT)
    for op, weight in gradients.items():
        uses = spellings.of_op(index, op, with_wrappers=len(targets) < _MOST_OPS_WITH_WRAPPERS)
        target = Target(name=op, spellings=uses.spellings, weight=weight, through_gradient=True)
        targets.append(target)

    weight = 1.0
    for unit in served.functions[:limit]:
        name = min(unit.defines)
        names = spellings.of_function(served.path, unit)
        targets.append(Target(name=name, spellings=names, weight=weight, is_op=False))
        if not name.startswith("_"):  # the functions come nearest first
            weight = _WEIGHT_OF_INDIRECT
    return targets


def _tests_with(index: SourceIndex, spelling: Spelling, *, folders: Sequence[str]) -> list[str]:
    return index.holding(folders, roles.PYTHON_TEST_ENDING, f".{spelling.name}", tests=True)


def _is_spelt(index: SourceIndex, names: Sequence[Spelling]) -> bool:
    """Whether any test that can run here uses one of these names."""
    for spelling in names:
        for path in _tests_with(index, spelling, folders=_TEST_FOLDERS):
            if roles.needs_more_than_a_cpu(path):
                continue
            text = index.read(path)
            if spelling.may_be_in(text) and spelling.count_in(text):
                return True
    return False


def _tests_with_bases(index: SourceIndex, folders: Sequence[str]) -> dict[str, str]:
    """Pair each test with the module that has its cases: `x_test.py` with `x_test_base.py`."""
    bases = {}
    for base in filter(roles.is_base_of_tests, index.files(folders, _BASE_ENDING)):
        path = base.removesuffix(_BASE_ENDING).removesuffix("_test") + roles.PYTHON_TEST_ENDING
        if index.tree.read(path):
            bases[path] = base
    return bases


def _weigh(
    by_path: dict[str, Candidate], path: str, *, text: bytes, target: Target, by_name: bool = True
) -> bool:
    """Make a test a candidate if `text` uses a target, or else `by_name`, and say if it did.

    A candidate's score is that for its best target.
    """
    if target.through_gradient and b"radient" not in text:
        return False
    topic = _topic(naming.stem(path))
    is_named = topic == _topic(target.name)
    count = 0
    for spelling in target.spellings:
        if spelling.may_be_in(text):
            count += spelling.count_in(text)
    if not count and not (by_name and is_named and target.is_op):
        return False

    score = math.log2(1 + count)
    if is_named:
        score += _NAMED_AFTER_TARGET
    else:
        score += _NAMED_ALIKE * _likeness(topic, _topic(target.name))
    candidate = by_path.setdefault(path, Candidate(path=path))
    candidate.score = max(candidate.score, score * target.weight)
    candidate.targets.append(target)
    candidate.is_named_after_target |= is_named
    return True


def _topic(name: str) -> str:
    """Reduce the name of an op or a file to its subject: `RollV2` and `roll_op_test` are `roll`."""
    return _NOISE_IN_NAMES.sub("", naming.snake_case(name)).strip("_")


def _likeness(topic: str, target_topic: str) -> float:
    """Return the share of a topic's words that are in another, as `pooling` is in `avg_pool`."""
    words = topic.split("_")
    stems = {word[:4] for word in target_topic.split("_")}
    return sum(word[:4] in stems for word in words) / len(words)


def _is_of_one_op(source: str) -> bool:
    return roles.function_of_kernel_file(source) is not None


def _can_run(path: str, text: bytes, *, served: Served) -> bool:
    """Whether a test runs in one process on the CPU, and takes the path through the change."""
    is_beside = posixpath.dirname(path) == posixpath.dirname(served.path)
    if roles.is_base_of_tests(path) or (roles.needs_more_than_a_cpu(path) and not is_beside):
        return False
    is_xla_test = path.startswith(f"{places.XLA_TESTS}/")
    if served.needs_xla:
        return is_xla_test or bool(_COMPILES.search(text))
    # XLA has kernels of its own, though it shares the ops' definitions and their Python.
    return not (is_xla_test and served.path.startswith(places.KERNELS))


def _score_of_place(path: str, *, served: Served) -> float:
    is_xla_test = path.startswith(f"{places.XLA_TESTS}/")
    if served.needs_xla:
        return _RUNS_XLA if is_xla_test else 0
    if is_xla_test:
        return -_NAMED_AFTER_TARGET
    for area in ("/keras/", "/data/"):
        if area in path and area not in served.path and not _serves_datasets(served):
            return _USES_IN_PASSING
    if "/kernel_tests/" in path:
        return _AMONG_KERNEL_TESTS
    return 0


def _serves_datasets(served: Served) -> bool:
    return any("Dataset" in op or "Iterator" in op for op in served.ops)


def covering(ranked: Sequence[Candidate], *, limit: int | None) -> list[Candidate]:
    """Take the best test, and then each that is the best for a target which those before lack."""
    chosen: list[Candidate] = []
    covered: set[Target] = set()
    for candidate in ranked:
        if not chosen or not covered.issuperset(candidate.targets):
            chosen.append(candidate)
            covered.update(candidate.targets)
    return chosen[:limit]
