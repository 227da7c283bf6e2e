"""An op's parts, found in the source itself."""

import functools
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from tfpatch.model.layout import api, cpp, places, registrations
from tfpatch.model.layout.cpp import Kernel, OpDefinition
from tfpatch.model.layout.packages import Packages, Rule, stem
from tfpatch.model.layout.registrations import Registration
from tfpatch.model.tree.view import contents, walk

_DEFINITIONS = (
    places.OPS,
    places.USER_OPS,
    places.C_KERNELS,
    "tensorflow/compiler/tf2xla/ops",
    "tensorflow/core/tpu/ops",
)
KERNEL_FOLDERS = (places.KERNELS, places.USER_OPS, places.XLA_KERNELS, places.C_KERNELS)
_INCLUDE = re.compile(rb'^#\s*include\s*"([^"\n]+)"', re.MULTILINE)
_MACRO_OPENING = re.compile(rb"[A-Z0-9]\((\w+,\s*)?\Z")
_TEST = re.compile(
    r"_(tests?|benchmark|fuzz)(?!_ops?\.)(_\w+)?\.(\w+\.)?\w+$|/(kernel_tests|tests|testdata)/"
)


@functools.cache
def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


@dataclass(frozen=True)
class Anatomy:
    name: str
    definitions: list[tuple[str, OpDefinition]]  # more than one is a mistake
    kernels: dict[str, list[Kernel]]  # by file
    xla_kernels: dict[str, list[Kernel]]
    library: Rule | None
    generated: Rule | None
    wrappers: list[str]
    gradients: list[str]
    tests: list[str]

    @property
    def path(self) -> str:
        return self.definitions[0][0]

    @property
    def definition(self) -> OpDefinition:
        return self.definitions[0][1]

    @property
    def files(self) -> list[str]:
        paths = (
            self.path,
            *self.kernels,
            *self.xla_kernels,
            *self.wrappers,
            *self.gradients,
            *self.tests,
        )
        return list(dict.fromkeys(paths))


class Index:
    """`changed` are the files that are searched first, wherever they are."""

    def __init__(self, packages: Packages, changed: Sequence[str] = ()) -> None:
        self.packages = packages
        self.tree = packages.tree
        self.changed = changed
        self._listings: dict[tuple[str, str], list[str]] = {}
        self._headers: dict[str, tuple[bytes, ...]] = {}
        self._texts: dict[tuple[tuple[str, ...], str, bool], list[tuple[str, bytes]]] = {}

    def files(self, folders: Iterable[str], ending: str) -> list[str]:
        found = [path for path in self.changed if path.endswith(ending)]
        for folder in folders:
            if (folder, ending) not in self._listings:
                paths = walk(self.tree, folder)
                self._listings[folder, ending] = [
                    p for p in paths if p.endswith(ending) and "/ops/compat/" not in p
                ]
            found += self._listings[folder, ending]
        return list(dict.fromkeys(found))

    def holding(
        self, folders: Iterable[str], ending: str, word: str, tests: bool = False
    ) -> Iterator[str]:
        needle = word.removesuffix("HandleOp").encode()  # a macro adds that ending
        key = (tuple(folders), ending, tests)
        if key not in self._texts:
            paths = (path for path in self.files(key[0], ending) if is_test(path) == tests)
            self._texts[key] = [(path, contents(self.tree, path)) for path in paths]
        return (path for path, data in self._texts[key] if needle in data)

    @functools.cached_property
    def _changed_sources(self) -> list[str]:
        """These are read whether or not they spell an op's name, since a macro may put it together."""
        paths = (path for path in self.changed if path.endswith(".cc") and not is_test(path))
        return [path for path in paths if cpp.may_register(contents(self.tree, path))]

    def changed_definitions(self, op: str) -> list[tuple[str, OpDefinition]]:
        paths = [
            path
            for path in self._changed_sources
            if op in cpp.op_definitions(contents(self.tree, path))
        ]
        return self._defined_in(paths, op)

    def definitions(self, op: str) -> list[tuple[str, OpDefinition]]:
        paths = (
            path
            for path in self.holding(_DEFINITIONS, ".cc", op)
            if path not in self._changed_sources
        )
        naming = [path for path in paths if _names(contents(self.tree, path), op)]
        return self.changed_definitions(op) + self._defined_in(naming, op)

    def _defined_in(self, paths: Iterable[str], op: str) -> list[tuple[str, OpDefinition]]:
        return [
            (path, found)
            for path in paths
            for found in cpp.code(contents(self.tree, path)).ops
            if found.name == op
        ]

    def far_definitions(self, op: str) -> list[tuple[str, OpDefinition]]:
        """Reads all of TensorFlow's C++, so it is the last resort."""
        paths = self.holding(["tensorflow"], ".cc", f'"{op}"')
        return [
            (p, ops[op]) for p in paths if op in (ops := cpp.op_definitions(contents(self.tree, p)))
        ]

    @functools.cached_property
    def op_names(self) -> list[str]:
        """Enough of them for "did you mean"."""
        stock = (
            name[len("api_def_") : -len(".pbtxt")]
            for name in self.tree.entries(f"{places.API_DEFS}/base_api")
        )
        own = (
            op
            for path in self.files((), ".cc")
            for op in cpp.op_definitions(contents(self.tree, path))
        )
        return [*stock, *own]

    @functools.cached_property
    def misnamed_api_defs(self) -> list[str]:
        """The generator reads every file in python_api, whatever its name."""
        base, python = (
            set(self.tree.entries(f"{places.API_DEFS}/{name}_api")) for name in ("base", "python")
        )
        return [
            f"{places.API_DEFS}/python_api/{name}"
            for name in sorted(python - base)
            if name.endswith(".pbtxt")
        ]

    def code(self, path: str) -> cpp.Code:
        """Read a file with the macros of the kernels' headers that it includes."""
        return cpp.code(contents(self.tree, path), self._macro_headers(path))

    def registrations(self, path: str) -> list[Registration]:
        headers = (contents(self.tree, places.TYPE_MACROS), *self._macro_headers(path))
        return registrations.in_file(contents(self.tree, path), headers)

    def _macro_headers(self, path: str) -> tuple[bytes, ...]:
        """The headers among the kernels and the changed files that a file includes and that may register something."""
        if path not in self._headers:
            queue = [path]
            for file in queue:
                for include in _INCLUDE.findall(contents(self.tree, file)):
                    header = include.decode(errors="replace")
                    if "/" not in header:
                        header = posixpath.join(posixpath.dirname(file), header)
                    if header not in queue and (
                        header.startswith(KERNEL_FOLDERS) or header in self.changed
                    ):
                        queue.append(header)
            innermost_first = (contents(self.tree, header) for header in queue[:0:-1])
            self._headers[path] = tuple(data for data in innermost_first if b"REGISTER" in data)
        return self._headers[path]

    def kernels(self, op: str, folders: Sequence[str]) -> dict[str, list[Kernel]]:
        def registering(ending: str) -> list[str]:
            files = (
                (path, contents(self.tree, path)) for path in self.holding(folders, ending, op)
            )
            return [path for path, data in files if cpp.may_register(data) and _names(data, op)]

        paths = [*self._changed_sources, *registering(".cc")]
        for header in registering(".h"):  # its macros are used in files that never name the op
            paths += self.holding(folders, ".cc", f'{header}"')
        found = {
            path: [kernel for kernel in self.code(path).kernels if kernel.op == op]
            for path in paths
        }
        return {path: kernels for path, kernels in found.items() if kernels}

    def generated_wrapper(self, library: Rule) -> Rule | None:
        model = places.model_module(self.packages).label.package
        for package in (model, self.packages.label_of(places.USER_OPS_PY).package, places.PYTHON):
            for rule in self.packages.rules(package).values():
                if rule.is_generated_wrapper and places.wraps(rule, library.label):
                    return rule
        return None

    def anatomy(self, op: str, is_new: bool) -> Anatomy | None:
        """A new op's parts are among the changed files, which spares reading the rest."""
        definitions = self.definitions(op) or self.far_definitions(op)
        if not definitions:
            return None
        definitions.sort(key=lambda found: found[0] not in self.changed)
        path = definitions[0][0]
        kernels = (is_new and self.kernels(op, ())) or self.kernels(op, KERNEL_FOLDERS)
        if not kernels:
            kernels = self.kernels(op, ["tensorflow"])
        plain, xla = (
            {
                p: own
                for p, found in kernels.items()
                if (own := [k for k in found if (k.device == cpp.XLA) == is_xla])
            }
            for is_xla in (False, True)
        )
        library = self.packages.compiler_of(path)
        generated = self.generated_wrapper(library) if library else None
        folders = () if is_new else (places.PYTHON,)
        wrappers = self._wrappers(op, path, folders)
        registers = re.compile(rb"""RegisterGradient\(\s*["']%s["']""" % op.encode()).search
        gradients = [
            p for p in self.holding(folders, ".py", op) if registers(contents(self.tree, p))
        ]
        tests = self._tests(op, [path, *kernels, *wrappers], folders)
        return Anatomy(op, definitions, plain, xla, library, generated, wrappers, gradients, tests)

    def _wrappers(self, op: str, definition: str, folders: Sequence[str]) -> list[str]:
        is_user = definition.startswith(places.USER_OPS)
        module, function = "user_ops" if is_user else f"gen_{stem(definition)}", api.snake_case(op)
        is_alone = not is_user and len(cpp.op_definitions(contents(self.tree, definition))) == 1
        called = r"\w+" if is_alone else rf"_?{function}"
        uses = re.compile(rf"{module}\.{called}\b|{module} import _?{function}\b".encode()).search
        found = [
            path
            for path in self.holding(folders, ".py", module)
            if (uses(contents(self.tree, path)) or _is_named_after(op, path))
            and not path.endswith("_grad.py")
        ]
        return sorted(
            found, key=lambda path: (not _is_named_after(op, path), stem(path) not in module, path)
        )

    def _tests(self, op: str, sources: Sequence[str], folders: Sequence[str]) -> list[str]:
        """Those that are named after the op or one of its files, or are new, and that name the op."""
        stems = {f"{stem(path)}_test" for path in sources}
        names = re.compile(rf"\b{op}\b|{api.snake_case(op)}".encode()).search
        paths = self.files(folders, "_test.py") + self.files(
            KERNEL_FOLDERS if folders else (), "_test.cc"
        )
        return [
            path
            for path in paths
            if _is_named_after(op, path)
            or ((stem(path) in stems or path in self.changed) and names(contents(self.tree, path)))
        ]


def _names(data: bytes, op: str) -> bool:
    """Whether it has the name as a string, or as an argument that a macro may turn into one."""
    if f'"{op}"'.encode() in data:
        return True
    arguments = re.finditer(rb"%s\s*[,)]" % op.removesuffix("HandleOp").encode(), data)
    return any(
        _MACRO_OPENING.search(data, max(found.start() - 80, 0), found.start())
        for found in arguments
    )


def _is_named_after(op: str, path: str) -> bool:
    return bool(re.fullmatch(rf"{api.snake_case(op)}(_ops?)?((_xla)?_test)?", stem(path)))
