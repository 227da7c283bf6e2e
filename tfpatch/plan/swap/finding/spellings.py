"""How a Python test spells its use of an op or of a function."""

import ast
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import syntax
from tfpatch.model.layout import naming, places, python_code
from tfpatch.model.ops import roles
from tfpatch.model.ops.source_index import SourceIndex
from tfpatch.plan.swap.finding import python_units, served
from tfpatch.plan.swap.finding.python_units import Unit

# The modules through which any op may be called: `gen_manip_ops`, `raw_ops`, `array_ops`, `nn`.
_MODULE_OF_OPS = re.compile(r"gen_\w+|(?!np_)\w+_(ops|impl|lib)|tf|nn|v[12]|xla|linalg")
_GENERATED_MODULE = re.compile(r"_?gen_\w+|ged_ops")
_NOT_TENSORFLOW = ("np", "onp", "numpy", "os", "self", "scipy")
_QUALIFIER = re.compile(rb"(\w*)\s*\.\s*\Z")
_LONGEST_QUALIFIER = 60
_WRAPPER_FOLDERS = (places.PYTHON_OPS, f"{places.PYTHON}/data", f"{places.TF2XLA}/python")
# An op that more than this call is a tool of theirs, for which they do not stand.
_MOST_WRAPPER_MODULES = 4
_MOST_UNLIKE_WRAPPERS = 6
_GRADIENT_IN_NAME = re.compile(r"Grad(ient)?|Backprop(Input|Filter)?")


@dataclass(frozen=True, kw_only=True)
class Spelling:
    """A name after a dot, with what may stand before the dot."""

    name: str
    modules: frozenset[str] = frozenset()
    is_generated: bool = False  # so that any module of ops may have it, by an `import *`
    owner: str = ""  # the class, for a method, which may follow anything

    def may_be_in(self, test: bytes) -> bool:
        """Whether a test may mean this name. For a method, it must name the class or its module."""
        if not self.owner:
            return True
        return any(name.encode() in test for name in (self.owner, max(self.modules, key=len)))

    def count_in(self, text: bytes) -> int:
        """Count the uses in some code."""
        return sum(map(self._counts_after, _qualifiers(text, self.name)))

    def _counts_after(self, qualifier: str) -> bool:
        if qualifier in _NOT_TENSORFLOW:
            return False
        if self.owner or qualifier.removesuffix("_lib").lstrip("_") in self.modules:
            return True
        return self.is_generated and bool(_MODULE_OF_OPS.fullmatch(qualifier))


def _qualifiers(text: bytes, name: str) -> list[str]:
    """Return the word before each `.name` in some code. It is empty after a bracket."""
    qualifiers = []
    for use in _member(name).finditer(text):
        earliest = max(use.start() - _LONGEST_QUALIFIER, 0)
        qualifier = _QUALIFIER.search(text, earliest, use.start() + 1)
        if qualifier:
            qualifiers.append(qualifier[1].decode())
    return qualifiers


@functools.lru_cache(maxsize=1024)
def _member(name: str) -> re.Pattern[bytes]:
    # A pattern that starts with a literal is searched for many times faster than one with `\w+`.
    return re.compile(rb"\." + re.escape(name.encode()) + rb"\b")


@dataclass(frozen=True, kw_only=True)
class OpUses:
    """The ways to an op from Python."""

    spellings: tuple[Spelling, ...]
    classes: tuple[Spelling, ...] = ()  # those with a method that calls it
    gradient_of: tuple[str, ...] = ()  # the ops whose gradients it computes


def of_op(index: SourceIndex, op: str, *, with_wrappers: bool) -> OpUses:
    """Return an op's generated names, and those of the hand-written functions that wrap it."""
    names = (op, naming.snake_case(op).lstrip("_"))
    spellings = [Spelling(name=name, is_generated=True) for name in names]
    if not with_wrappers:
        return OpUses(spellings=tuple(spellings))

    alike: list[Spelling] = []
    unlike: list[tuple[Spelling, ...]] = []
    classes: list[Spelling] = []
    gradient_of = []
    for path in _calling_modules(index, names)[:_MOST_WRAPPER_MODULES]:
        for unit in _wrappers(index.read(path), names):
            if unit.owner:
                classes.append(Spelling(name=unit.owner, modules=_modules_offering(path)))
            differentiated = served.gradients_of(unit)
            if differentiated or roles.is_gradient_module(path):
                gradient_of += differentiated
            elif _is_named_like(unit, op):
                alike += of_function(path, unit)
            else:
                unlike.append(of_function(path, unit))
    spellings += alike
    if not alike and len(unlike) <= _MOST_UNLIKE_WRAPPERS:
        for wrapper in unlike:
            spellings += wrapper

    if not _GRADIENT_IN_NAME.search(op):
        gradient_of = []  # they only use it in passing
    elif not gradient_of:
        gradient_of = [_GRADIENT_IN_NAME.sub("", op)]
    return OpUses(
        spellings=_merged(spellings),
        classes=_merged(classes),
        gradient_of=tuple(dict.fromkeys(gradient_of)),
    )


def _calls_generated(text: bytes, names: Sequence[str]) -> bool:
    qualifiers = []
    for name in names:
        qualifiers += _qualifiers(text, name)
    return any(map(_GENERATED_MODULE.fullmatch, qualifiers))


def _calling_modules(index: SourceIndex, names: Sequence[str]) -> list[str]:
    """Return the modules that call a generated function. One that is named for its group leads."""
    paths = []
    for name in names:
        paths += index.modules_with(f".{name}", _WRAPPER_FOLDERS)
    calling = [path for path in dict.fromkeys(paths) if _calls_generated(index.read(path), names)]

    def is_outside_the_group(path: str) -> bool:
        module = naming.generated_module(naming.stem(path).removesuffix("_impl"))
        return not any(f"{module}.{name}".encode() in index.read(path) for name in names)

    return sorted(calling, key=is_outside_the_group)


def _wrappers(data: bytes, names: Sequence[str]) -> list[Unit]:
    """Return a module's functions that call a generated one, directly or through private ones."""
    try:
        module = python_units.units(data)
    except Misfit:
        return []
    wrappers = []
    for unit in module:
        if unit.is_function and _calls_generated(unit.text, names):
            wrappers.append(unit)
    for unit in wrappers:  # which grows
        if min(unit.defines).startswith("_"):
            for caller in python_units.callers(module, unit):
                if caller.defines and caller not in wrappers:
                    wrappers.append(caller)
    return wrappers


def _is_named_like(unit: Unit, op: str) -> bool:
    """Whether a public function has a word of an op's name in its own."""
    name = min(unit.defines)
    op_words = set(naming.snake_case(op).split("_")) - {"v2", "v3", ""}
    return not name.startswith("_") and not op_words.isdisjoint(naming.snake_case(name).split("_"))


def of_function(path: str, unit: Unit) -> tuple[Spelling, ...]:
    """Return the names of a module's function, class or method, the public ones included."""
    modules = _modules_offering(path)
    spellings = []
    for name in sorted(unit.defines):
        if not name.startswith("__"):
            spellings.append(Spelling(name=name, modules=modules, owner=unit.owner))

    for decorator in getattr(unit.node, "decorator_list", []):
        if isinstance(decorator, ast.Call) and python_code.last_name(decorator.func) == "tf_export":
            for public_name in syntax.strings_in(decorator):
                *_, namespace, name = f"tf.{public_name}".split(".")
                # In the module, the public name is often that of a v1 form which calls this one.
                spellings.append(Spelling(name=name, modules=modules | {namespace}))
    return _merged(spellings)


def _modules_offering(path: str) -> frozenset[str]:
    """Name a module, and those that may offer all of it: `sets` does `sets_impl`."""
    module = naming.module_name(path).rpartition(".")[2]
    # Tests also import `summary_ops_v2` as `summary_ops`.
    return frozenset(module.removesuffix(ending) for ending in ("", "_impl", "_ops", "_v2"))


def _merged(spellings: Sequence[Spelling]) -> tuple[Spelling, ...]:
    """Make one spelling of all that have the same name, so that no use is counted twice."""
    by_name: dict[str, Spelling] = {}
    for spelling in spellings:
        earlier = by_name.get(spelling.name, spelling)
        by_name[spelling.name] = replace(earlier, modules=earlier.modules | spelling.modules)
    return tuple(by_name.values())
