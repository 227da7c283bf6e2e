"""How a Python test spells its use of an op or of a function."""

import ast
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from tfpatch.ground.text import plain_text, syntax
from tfpatch.model.layout import naming, places, python_code
from tfpatch.model.ops import roles
from tfpatch.model.ops.source_index import SourceIndex
from tfpatch.plan.swap.finding.python_units import Unit

# The modules through which any op may be called: `gen_manip_ops`, `raw_ops`, `array_ops`, `nn`.
_MODULE_OF_OPS = re.compile(rb"gen_\w+|\w+_(ops|impl|lib)|tf|nn|v[12]|xla|linalg|math")
_NOT_TENSORFLOW = (b"np", b"onp", b"numpy", b"os", b"self", b"scipy", b"special")
_WRAPPER_FOLDERS = (places.PYTHON_OPS, f"{places.PYTHON}/data", f"{places.TF2XLA}/python")
# An op that more functions than this call is a tool of theirs, which they do not stand for.
_MOST_UNLIKE_WRAPPERS = 4
_TOP_LEVEL_DEFINITION = re.compile(rb"^(?:def|class) (\w+)", re.MULTILINE)
_QUALIFIER = re.compile(rb"(\w+)\s*\.\s*\Z")
_EXPORT = re.compile(rb"tf_export\(([^)]*)\)")
_GRADIENT_OF = re.compile(rb"""RegisterGradient\(\s*["'](\w+)""")


@dataclass(frozen=True, kw_only=True)
class Spelling:
    """A name after a dot. It counts after a module of ops, or after one of `modules`."""

    name: str
    modules: frozenset[str] = frozenset()
    is_method: bool = False  # it counts after anything

    def count_in(self, text: bytes) -> int:
        """Count the uses in some code."""
        count = 0
        for match in _word(self.name).finditer(text):
            before = text[max(match.start() - 80, 0) : match.start()]
            if not before.rstrip().endswith(b"."):
                continue
            qualifier = _QUALIFIER.search(before)
            if self._counts_after(qualifier[1] if qualifier else b""):
                count += 1
        return count

    def _counts_after(self, qualifier: bytes) -> bool:
        if qualifier in _NOT_TENSORFLOW:
            return False
        if self.is_method or qualifier.decode() in self.modules:
            return True
        return bool(_MODULE_OF_OPS.fullmatch(qualifier))


@functools.lru_cache(maxsize=1024)
def _word(name: str) -> re.Pattern[bytes]:
    # A pattern that starts with a literal is searched for many times faster than one with `\b`.
    return re.compile(re.escape(name.encode()) + rb"\b")


@dataclass(frozen=True, kw_only=True)
class OpUses:
    """The ways to an op from Python."""

    spellings: tuple[Spelling, ...]
    gradient_of: tuple[str, ...]  # the ops whose gradients call it


def of_op(index: SourceIndex, op: str, *, with_wrappers: bool) -> OpUses:
    """Return an op's generated names, and those of the hand-written functions that wrap it."""
    function = naming.snake_case(op).lstrip("_")
    spellings = [Spelling(name=op), Spelling(name=function)]
    if not with_wrappers:
        return OpUses(spellings=tuple(spellings), gradient_of=())

    alike = []
    unlike = []
    gradient_of: list[str] = []
    for path in index.modules_with(function, _WRAPPER_FOLDERS):
        for name, head in _callers(index.read(path), function):
            registered = _GRADIENT_OF.findall(head)
            if registered or roles.is_gradient_module(path):
                gradient_of += map(plain_text.decode, registered)
            elif _share_a_word(name, op):
                alike.append(_of_wrapper(path, name, head=head))
            else:
                unlike.append(_of_wrapper(path, name, head=head))
    if len(unlike) > _MOST_UNLIKE_WRAPPERS:
        unlike = []
    for wrapper in alike or unlike:
        spellings += wrapper
    if "Grad" not in op and "Backprop" not in op:
        gradient_of = []  # it has tests of its own
    return OpUses(spellings=_merged(spellings), gradient_of=tuple(dict.fromkeys(gradient_of)))


def _callers(module: bytes, function: str) -> Iterator[tuple[str, bytes]]:
    """Yield each top-level definition that uses a generated function, with its decorators.

    The text is searched, since to parse all the modules that name a common op would take seconds.
    """
    definitions = None
    seen = set()
    for use in _word(f".{function}").finditer(module):
        qualifier = _QUALIFIER.search(module[max(use.start() - 80, 0) : use.start() + 1])
        if not qualifier or not re.match(rb"_?gen_|ged_", qualifier[1]):
            continue
        definitions = definitions or list(_TOP_LEVEL_DEFINITION.finditer(module))
        above = [match for match in definitions if match.start() < use.start()]
        if above and above[-1].start() not in seen:
            definition = above[-1]
            seen.add(definition.start())
            head_start = module.rfind(b"\n\n", 0, definition.start()) + 1
            yield plain_text.decode(definition[1]), module[head_start : definition.start()]


def _share_a_word(name: str, op: str) -> bool:
    op_words = set(naming.snake_case(op).split("_")) - {"v2", "v3", ""}
    return not op_words.isdisjoint(naming.snake_case(name).split("_"))


def _of_wrapper(path: str, name: str, *, head: bytes) -> list[Spelling]:
    public_names = []
    for arguments in _EXPORT.findall(head):
        public_names += re.findall(r"""["']([\w.]+)["']""", plain_text.decode(arguments))
    spellings = [Spelling(name=name, modules=frozenset([naming.stem(path)]))]
    return spellings + [_of_public_name(public_name) for public_name in public_names]


def _of_public_name(public_name: str) -> Spelling:
    *namespaces, name = public_name.split(".")
    return Spelling(name=name, modules=frozenset(namespaces[-1:]))


def of_function(path: str, unit: Unit) -> tuple[Spelling, ...]:
    """Return the names of a module's function, class or method, the public ones included."""
    module = naming.module_name(path).rpartition(".")[2]
    spellings = []
    for name in sorted(unit.defines):
        if not name.startswith("__"):
            is_method = bool(unit.owner)
            spellings.append(Spelling(name=name, modules=frozenset([module]), is_method=is_method))
    for decorator in getattr(unit.node, "decorator_list", []):
        if isinstance(decorator, ast.Call) and python_code.last_name(decorator.func) == "tf_export":
            spellings += map(_of_public_name, syntax.strings_in(decorator))
    return _merged(spellings)


def _merged(spellings: list[Spelling]) -> tuple[Spelling, ...]:
    """Make one spelling of all that have the same name, so that no use is counted twice."""
    by_name: dict[str, Spelling] = {}
    for spelling in spellings:
        earlier = by_name.get(spelling.name, spelling)
        by_name[spelling.name] = Spelling(
            name=spelling.name,
            modules=earlier.modules | spelling.modules,
            is_method=earlier.is_method or spelling.is_method,
        )
    return tuple(by_name.values())
