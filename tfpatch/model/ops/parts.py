"""The files that make up an op, found in any view of a tree.

`discover` is the only finder. It says why it takes each file to be the op's, since its callers act
on different evidence: wiring adds rules for files that are named after the op, as the manifest's
defaults promise, while `check` follows what the code registers and calls.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Flag, StrEnum, auto

from tfpatch.model.layout import api, cpp, naming, places
from tfpatch.model.ops import roles
from tfpatch.model.ops.roles import Role
from tfpatch.model.ops.source_index import Definition, KernelsByFile, SourceIndex

_REGISTERED_GRADIENT = re.compile(rb"""RegisterGradient\(\s*["']([^"'\n]*)["']""")
_PLAIN_KERNEL_FOLDERS = (f"{places.KERNELS}/", f"{places.USER_OPS}/")


class Scope(StrEnum):
    """Where `discover` looks."""

    OWN_FILES = "own files"
    # The own files, and the tree only for a second definition, or for kernels if they have none.
    NEW_OP = "new op"
    WHOLE_TREE = "whole tree"


class Evidence(Flag):
    """Why a file is taken to be an op's. There may be several reasons."""

    STATED = auto()  # a manifest names it
    NAME = auto()  # it is named after the op
    CONTENTS = auto()  # it registers the op, a kernel or a gradient, or calls or tests the op
    MENTION = auto()  # it has the op's name as a string, which an unknown macro may register
    INCLUDED = auto()  # a kernel includes it, or it implements a header that one includes
    BESIDE = auto()  # it has a kernel's name with another ending


ANY_EVIDENCE = ~Evidence(0)


@dataclass(frozen=True, kw_only=True)
class Part:
    """One file in one role."""

    path: str
    role: Role
    evidence: Evidence


@dataclass(frozen=True, kw_only=True)
class OpParts:
    """An op's files, and what they register. Any role may have no file."""

    op: str
    parts: tuple[Part, ...]  # within a role, the likeliest first
    definitions: tuple[Definition, ...]  # more than one is a mistake
    kernels: KernelsByFile  # for every device
    xla_kernels: KernelsByFile

    def paths(self, *wanted: Role, evidence: Evidence = ANY_EVIDENCE) -> tuple[str, ...]:
        """Return the files that have one of these roles, for one of these reasons."""
        paths = []
        for part in self.parts:
            if part.role in wanted and part.evidence & evidence:
                paths.append(part.path)
        return tuple(dict.fromkeys(paths))

    def first(self, role: Role, *, evidence: Evidence = ANY_EVIDENCE) -> str | None:
        """Return the likeliest file in a role, if there is one."""
        return next(iter(self.paths(role, evidence=evidence)), None)


@dataclass(frozen=True, kw_only=True)
class Stated:
    """The files that a manifest names for an op. None means "look for them", and () "none"."""

    definition: str | None = None
    kernels: Sequence[str] | None = None
    xla_kernels: Sequence[str] | None = None
    wrappers: Sequence[str] | None = None
    gradient: str | None = None
    tests: Sequence[str] | None = None
    xla_tests: Sequence[str] | None = None


NOTHING_STATED = Stated()


def discover(
    index: SourceIndex,
    op: str,
    *,
    scope: Scope = Scope.OWN_FILES,
    stated: Stated = NOTHING_STATED,
) -> OpParts:
    """Find an op's files. Nothing is raised for a missing part: the caller decides what it needs.

    The index gives the tree and the own files, and is shared between ops. What is `stated`
    replaces the search for that role, and is not looked at: such a file may not exist.
    """
    return _Discovery(index, op, scope, stated).run()


def concerns(op: str, path: str, data: bytes) -> bool:
    """Whether a Python file uses an op, or is named after it."""
    names = "|".join([op, naming.identifier(op), naming.snake_case(op)])
    if re.search(rf"\b({names})\b".encode(), data):
        return True
    if not roles.is_python(path) or not path.startswith(f"{places.TOP}/"):
        return False
    python_roles = (Role.WRAPPER, Role.GRADIENT, Role.PYTHON_TEST, Role.XLA_TEST)
    return any(roles.is_named_after(op, path, role) for role in python_roles)


class _Discovery:
    """The search for one op's parts. Each step may use what the earlier ones found."""

    def __init__(self, index: SourceIndex, op: str, scope: Scope, stated: Stated) -> None:
        self.index = index
        self.op = op
        self.scope = scope
        self.stated = stated
        self.evidence: dict[tuple[str, Role], Evidence] = {}
        self.python_folders: tuple[str, ...] = ()
        if scope is Scope.WHOLE_TREE:
            self.python_folders = (places.PYTHON,)

    def run(self) -> OpParts:
        definitions = self._definitions()
        self._find_definition(definitions)

        registered = self._registered_kernels(is_defined=bool(definitions))
        kernels = _of_one_kind(registered, for_xla=False)
        xla_kernels = _of_one_kind(registered, for_xla=True)
        self._find_kernels(registering=list(kernels))
        self._find_xla_kernels(registering=list(xla_kernels))

        self._find_api_defs()
        self._find_wrappers()
        self._find_gradients()
        self._find_tests()
        self._add(self._named(places.TOP, Role.BENCHMARK), Role.BENCHMARK, Evidence.NAME)

        parts = []
        for (path, role), evidence in self.evidence.items():
            parts.append(Part(path=path, role=role, evidence=evidence))
        return OpParts(
            op=self.op,
            parts=tuple(parts),
            definitions=tuple(definitions),
            kernels=kernels,
            xla_kernels=xla_kernels,
        )

    def _add(self, paths: Iterable[str], role: Role, evidence: Evidence) -> None:
        for path in paths:
            self.evidence[path, role] = self.evidence.get((path, role), evidence) | evidence

    def _found(self, *wanted: Role) -> list[str]:
        return [path for path, role in self.evidence if role in wanted]

    def _named(self, folder: str, role: Role) -> list[str]:
        """Return the own files below a folder that are named after the op, as for this role."""
        paths = []
        for path in self.index.own_files_named_after(self.op):
            if path.startswith(f"{folder}/") and roles.is_named_after(self.op, path, role):
                paths.append(path)
        return paths

    def _mentioning(self, folders: tuple[str, ...]) -> list[str]:
        """Return the own C++ files below these folders that have the op's name as a string."""
        paths = []
        for path in self.index.own_cpp_with(self.op):
            if path.startswith(folders) and cpp.mentions(self.index.read(path), self.op):
                paths.append(path)
        return paths

    # The definition.

    def _definitions(self) -> list[Definition]:
        if self.scope is Scope.OWN_FILES:
            return self.index.changed_definitions(self.op)
        return self.index.definitions(self.op) or self.index.far_definitions(self.op)

    def _find_definition(self, definitions: Sequence[Definition]) -> None:
        if self.stated.definition:
            self._add([self.stated.definition], Role.DEFINITION, Evidence.STATED)
            return
        paths = [definition.path for definition in definitions]
        if not paths:
            # An own file counts even where its name looks like that of a test's helper.
            for path in self.index.own_cpp_with(self.op):
                is_source = roles.is_cpp_source(path)
                if is_source and self.op in cpp.op_definitions(self.index.read(path)):
                    paths.append(path)
        self._add(paths, Role.DEFINITION, Evidence.CONTENTS)
        if not paths:
            # A macro from a header may register the op, where parsing cannot see it.
            for folder in (places.OPS, places.USER_OPS):
                self._add(self._named(folder, Role.DEFINITION), Role.DEFINITION, Evidence.NAME)

    # Kernels.

    def _registered_kernels(self, *, is_defined: bool) -> KernelsByFile:
        """Search ever more of the tree, up to the first place where the op has a kernel."""
        searches: list[tuple[str, ...]]
        if self.scope is Scope.OWN_FILES or not is_defined:
            searches = [()]
        elif self.scope is Scope.NEW_OP:
            searches = [(), places.KERNEL_FOLDERS, (places.TOP,)]
        else:
            searches = [places.KERNEL_FOLDERS, (places.TOP,)]
        for folders in searches:
            kernels = self.index.kernels(self.op, folders)
            if kernels:
                return kernels
        return {}

    def _find_kernels(self, *, registering: Sequence[str]) -> None:
        if self.stated.kernels is not None:
            self._add_kernel_files(self.stated.kernels, Evidence.STATED)
            return
        named = []
        for path in self.index.own_files_named_after(self.op):
            is_among_kernels = path.startswith(_PLAIN_KERNEL_FOLDERS)
            if is_among_kernels and roles.is_named_after(self.op, path, Role.KERNEL):
                named.append(path)
        self._add_kernel_files(named, Evidence.NAME)
        self._add_kernel_files(self._mentioning(_PLAIN_KERNEL_FOLDERS), Evidence.MENTION)
        self._add_kernel_files(registering, Evidence.CONTENTS)
        self._follow_includes()
        if self.scope is not Scope.OWN_FILES:
            self._add_kernel_files(self._files_beside(registering), Evidence.BESIDE)

    def _add_kernel_files(self, paths: Iterable[str], evidence: Evidence) -> None:
        for path in paths:
            if roles.is_header(path):
                role = Role.HEADER
            elif roles.is_gpu_code(path):
                role = Role.GPU_KERNEL
            elif evidence is Evidence.INCLUDED:
                role = Role.HELPER
            else:
                role = Role.KERNEL
            self._add([path], role, evidence)

    def _follow_includes(self) -> None:
        """Add the own headers that the kernels include, and the sources that implement those."""
        reached = self._found(*roles.KERNEL_ROLES)
        for path in reached:  # which grows
            for needed in self.index.own_files_needed_by(path):
                if roles.is_proto(needed):
                    self._add([needed], Role.PROTO, Evidence.INCLUDED)
                elif needed not in reached and needed.startswith(_PLAIN_KERNEL_FOLDERS):
                    reached.append(needed)
                    self._add_kernel_files([needed], Evidence.INCLUDED)

    def _files_beside(self, kernel_paths: Iterable[str]) -> list[str]:
        paths = []
        for kernel_path in kernel_paths:
            for ending in roles.KERNEL_COMPANION_ENDINGS:
                path = kernel_path.removesuffix(roles.SOURCE_ENDING) + ending
                if self.index.tree.read(path):
                    paths.append(path)
        return paths

    def _find_xla_kernels(self, *, registering: Sequence[str]) -> None:
        if self.stated.xla_kernels is not None:
            self._add(self.stated.xla_kernels, Role.XLA_KERNEL, Evidence.STATED)
            return
        named = self._named(places.XLA_KERNELS, Role.XLA_KERNEL)
        mentioning = self._mentioning((f"{places.XLA_KERNELS}/",))
        self._add(named, Role.XLA_KERNEL, Evidence.NAME)
        self._add(mentioning, Role.XLA_KERNEL, Evidence.MENTION)
        self._add(registering, Role.XLA_KERNEL, Evidence.CONTENTS)

    # The Python side.

    def _find_api_defs(self) -> None:
        for folder in api.API_DEF_FOLDERS:
            path = api.api_def_path(self.op, folder)
            may_count = self.scope is not Scope.OWN_FILES or self.index.is_own(path)
            if may_count and self.index.tree.read(path):
                self._add([path], Role.API_DEF, Evidence.NAME)

    def _find_wrappers(self) -> None:
        if self.stated.wrappers is not None:
            self._add(self.stated.wrappers, Role.WRAPPER, Evidence.STATED)
            return
        definitions = self._found(Role.DEFINITION)
        if definitions:
            self._add(self._callers(definitions[0]), Role.WRAPPER, Evidence.CONTENTS)
        for path in self._named(places.PYTHON, Role.WRAPPER):
            # FooGrad's name also fits the file with Foo's gradient.
            if not roles.is_gradient_module(path):
                self._add([path], Role.WRAPPER, Evidence.NAME)

    def _callers(self, definition: str) -> list[str]:
        """Return the modules that use the op's generated function, the likeliest wrapper first."""
        function = rf"_?{naming.snake_case(self.op)}"
        member = function
        if definition.startswith(places.USER_OPS):
            module = naming.stem(places.USER_OPS)
        else:
            module = naming.generated_module(naming.stem(definition))
            if len(cpp.op_definitions(self.index.read(definition))) == 1:
                member = r"\w+"  # a misspelt call of the only op still marks the wrapper
        # This stays uncompiled, as most wrappers are known by their name alone.
        use = rf"{re.escape(module)}(\.{member}| import {function})\b".encode()

        def is_named(path: str) -> bool:
            return roles.is_named_after(self.op, path, Role.WRAPPER)

        def rank(path: str) -> tuple[bool, bool, str]:
            is_named_after_the_group = naming.stem(path) in module
            return not is_named(path), not is_named_after_the_group, path

        callers = []
        for path in self.index.modules_with(module, self.python_folders):
            if roles.is_gradient_module(path):
                continue
            if is_named(path) or re.search(use, self.index.read(path)):
                callers.append(path)
        return sorted(callers, key=rank)

    def _find_gradients(self) -> None:
        if self.stated.gradient:
            self._add([self.stated.gradient], Role.GRADIENT, Evidence.STATED)
            return
        for path in self.index.modules_with(self.op, self.python_folders):
            if self.op.encode() in _REGISTERED_GRADIENT.findall(self.index.read(path)):
                self._add([path], Role.GRADIENT, Evidence.CONTENTS)
        self._add(self._named(places.PYTHON, Role.GRADIENT), Role.GRADIENT, Evidence.NAME)

    # Tests.

    def _find_tests(self) -> None:
        """Take the tests named after the op, and those that name it and are near it.

        A test is near if it is an own file, or is named after one of the op's files. Hundreds of
        other tests use a common op in passing.
        """
        for path in self.stated.tests or ():
            self._add([path], _role_of_plain_test(path), Evidence.STATED)
        self._add(self.stated.xla_tests or (), Role.XLA_TEST, Evidence.STATED)

        naming_the_op = self._tests_that_name_the_op()
        for path in self._candidate_tests(naming_the_op):
            role = _role_of_plain_test(path)
            is_stated = self.stated.tests is not None
            if roles.is_xla_test(path):
                role = Role.XLA_TEST
                is_stated = self.stated.xla_tests is not None
            if is_stated:
                continue
            # In a whole tree, the looser rule would give MatrixDiag the tests of MatrixDiagPart.
            has_a_topic = self.index.is_own(path) and roles.is_test_on_a_topic(self.op, path)
            if has_a_topic or roles.is_named_after(self.op, path, role):
                self._add([path], role, Evidence.NAME)
            if path in naming_the_op:
                self._add([path], role, Evidence.CONTENTS)

    def _candidate_tests(self, naming_the_op: set[str]) -> list[str]:
        """Return the tests that may be the op's: the own ones in their order, then the tree's."""
        named = filter(roles.is_test, self.index.own_files_named_after(self.op))
        own = self.index.in_own_order([*named, *filter(self.index.is_own, naming_the_op)])
        return own + self._stock_tests()

    def _stock_tests(self) -> list[str]:
        if self.scope is not Scope.WHOLE_TREE:
            return []
        python_tests = self.index.files([places.PYTHON], roles.PYTHON_TEST_ENDING)
        return python_tests + self.index.files(places.KERNEL_FOLDERS, roles.CPP_TEST_ENDING)

    def _tests_that_name_the_op(self) -> set[str]:
        """Return the tests near the op that have its name, or that of its function."""
        test_stems = set()
        for (path, role), evidence in self.evidence.items():
            is_code_of_the_op = role is not Role.GRADIENT and Evidence.CONTENTS in evidence
            if is_code_of_the_op:
                test_stems.add(f"{naming.stem(path)}_test")
        near = [path for path in self._stock_tests() if naming.stem(path) in test_stems]

        function = naming.snake_case(self.op)
        raw_op = naming.identifier(self.op)
        for name in dict.fromkeys([self.op, raw_op, function]):
            near += self.index.own_tests_with(name)
        whole_name = rf"\b({re.escape(self.op)}|{re.escape(raw_op)})\b".encode()

        tests = set()
        for path in near:
            data = self.index.read(path)
            # A public name often has the function's inside it, so that needs no word boundary.
            if function.encode() in data or re.search(whole_name, data):
                tests.add(path)
        return tests


def _of_one_kind(registered: KernelsByFile, *, for_xla: bool) -> KernelsByFile:
    """Return only the XLA kernels, or else only the plain ones."""
    kernels_by_file = {}
    for path, all_kernels in registered.items():
        kernels = [kernel for kernel in all_kernels if kernel.is_xla == for_xla]
        if kernels:
            kernels_by_file[path] = kernels
    return kernels_by_file


def _role_of_plain_test(path: str) -> Role:
    if roles.is_python(path):
        return Role.PYTHON_TEST
    return Role.CPP_TEST
