"""An op as `check` sees it: the parts that its source shows, and the rules that build them."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from tfpatch.model.layout import api, cpp, places
from tfpatch.model.layout.cpp import OpDefinition
from tfpatch.model.layout.packages import Packages, Rule
from tfpatch.model.ops import parts, roles
from tfpatch.model.ops.parts import Evidence, Scope
from tfpatch.model.ops.roles import Role
from tfpatch.model.ops.source_index import Definition, KernelsByFile, SourceIndex


@dataclass(frozen=True, kw_only=True)
class Anatomy:
    """An op that the tree defines."""

    name: str
    definitions: list[Definition]  # a changed file's first; more than one is a mistake
    kernels: KernelsByFile
    xla_kernels: KernelsByFile
    kernel_companions: list[str]  # the headers and GPU files beside the kernels
    library: Rule | None  # it builds the definition
    generated: Rule | None  # it generates the op's Python
    wrappers: list[str]  # the likeliest first
    gradients: list[str]
    tests: list[str]

    @property
    def path(self) -> str:
        """The file that defines the op."""
        return self.definitions[0].path

    @property
    def definition(self) -> OpDefinition:
        return self.definitions[0].op

    @property
    def files(self) -> list[str]:
        """Every file that registers, wraps or tests the op."""
        native = [self.path, *self.kernels, *self.xla_kernels]
        return list(dict.fromkeys([*native, *self.wrappers, *self.gradients, *self.tests]))


class OpIndex(SourceIndex):
    """An index of a tree's source that knows its BUILD files too. Neither may change meanwhile."""

    def __init__(self, packages: Packages, changed: Sequence[str] = ()) -> None:
        super().__init__(packages.tree, own_paths=changed)
        self.packages = packages
        self._wrapper_rules: dict[str, dict[str, Rule]] = {}

    def anatomy(self, op: str, is_new: bool) -> Anatomy | None:
        """Return an op's parts and rules, or None where nothing defines it.

        A new op's parts are among the changed files, which spares reading the rest.
        """
        scope = Scope.NEW_OP if is_new else Scope.WHOLE_TREE
        op_parts = parts.discover(self, op, scope=scope)
        if not op_parts.definitions:
            return None
        library = self.packages.compiler_of(op_parts.definitions[0].path)
        python_tests = op_parts.paths(Role.PYTHON_TEST, Role.XLA_TEST)
        return Anatomy(
            name=op,
            definitions=list(op_parts.definitions),
            kernels=op_parts.kernels,
            xla_kernels=op_parts.xla_kernels,
            kernel_companions=list(op_parts.paths(*roles.KERNEL_ROLES, evidence=Evidence.BESIDE)),
            library=library,
            generated=self.generated_wrapper(library) if library else None,
            wrappers=list(op_parts.paths(Role.WRAPPER, evidence=Evidence.CONTENTS)),
            gradients=list(op_parts.paths(Role.GRADIENT, evidence=Evidence.CONTENTS)),
            tests=[*python_tests, *op_parts.paths(Role.CPP_TEST)],
        )

    def generated_wrapper(self, library: Rule) -> Rule | None:
        """Return the rule that generates an op library's Python, if a usual package has one."""
        model_package = places.model_module(self.packages).label.package
        user_package = self.packages.label_of(places.USER_OPS_PY).package
        for package in (model_package, user_package, places.PYTHON):
            rule = self._wrapper_rules_in(package).get(library.label.name)
            if rule:
                return rule
        return None

    def _wrapper_rules_in(self, package: str) -> dict[str, Rule]:
        """Return a package's wrapper rules, by the name of each library that they wrap."""
        if package not in self._wrapper_rules:
            rules: dict[str, Rule] = {}
            for rule in self.packages.generated_wrappers(package):
                for library_name in places.wrapped_library_names(rule):
                    rules.setdefault(library_name, rule)
            self._wrapper_rules[package] = rules
        return self._wrapper_rules[package]

    @functools.cached_property
    def op_names(self) -> list[str]:
        """The ops that have an api_def or are in a changed file: enough for "did you mean"."""
        names = []
        for file_name in self.tree.entries(api.api_def_folder(api.BASE_API)):
            op = roles.op_of_api_def(file_name)
            if op:
                names.append(op)
        for path in self.files((), roles.SOURCE_ENDING):
            names += cpp.op_definitions(self.read(path))
        return names

    @functools.cached_property
    def misnamed_api_defs(self) -> list[str]:
        """The files in python_api with no namesake in base_api. The generator reads them too."""
        python_folder = api.api_def_folder(api.PYTHON_API)
        base_names = set(self.tree.entries(api.api_def_folder(api.BASE_API)))
        paths = []
        for name in sorted(self.tree.entries(python_folder)):
            path = f"{python_folder}/{name}"
            if name not in base_names and roles.is_api_def(path):
                paths.append(path)
        return paths
