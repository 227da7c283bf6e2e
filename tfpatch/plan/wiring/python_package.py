"""The rules that an op's Python is generated, and that its modules get into the package.

A module needs two things there: a library that the package depends on, and an import. Both go
through an importer: standard_ops.py for a wrapper, and gradients_impl.py for a gradient.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

from tfpatch.ground.text.python_edits import ImportEditor
from tfpatch.ground.text.starlark.buildifier import Value
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import api, naming, places
from tfpatch.model.layout.packages import Rule
from tfpatch.model.ops import roles
from tfpatch.model.ops.anatomy import Anatomy
from tfpatch.model.sets.model import OpKind, WrapperKind
from tfpatch.plan.draft import Draft
from tfpatch.plan.findings import Finding, Severity, line_of
from tfpatch.plan.subject import Subject
from tfpatch.plan.wiring import deps
from tfpatch.plan.wiring.linking import LinkRule
from tfpatch.plan.wiring.parts import Parts
from tfpatch.plan.wiring.rule import Code, WiringRule

# Each release makes its Python package of some of these.
_PACKAGE_ROOTS = [
    Label.parse(f"//{places.PYTHON}:no_contrib"),
    Label.parse(f"//{places.PYTHON}:modules_with_exports"),
    Label.parse(f"//{places.PYTHON}:python"),
]
_LEFT_OUT = "its module is left out of the package"


class PythonIsGenerated(WiringRule):
    """A rule generates the Python functions of a standard op's library."""

    code = Code("generated-wrapper-missing", "No rule generates the op's Python")

    def satisfy(self, draft: Draft, parts: Parts) -> None:
        if parts.op.kind is OpKind.USER or _generator_of(draft, parts):
            return
        library = places.compiler_of(draft.packages, parts.definition).label
        # An older library may be wrapped in another package, unless the wrapper expects it here.
        if not draft.is_new(parts.definition) and not self._is_expected(draft, parts, library):
            return

        model = places.model_generated_wrapper(draft.packages)
        group = naming.group_of_op_library(library.name)
        generator: dict[str, Value] = {"name": naming.wrapper_rule(group)}
        is_the_macros_default = library.package == places.CORE and naming.is_op_library(
            library.name
        )
        if not is_the_macros_default:
            generator["deps"] = [str(library)]
        draft.add_rule(model.label.package, places.macro_of(model), generator)

    def _is_expected(self, draft: Draft, parts: Parts, library: Label) -> bool:
        """Return whether the op's wrapper uses the module that a new rule would generate."""
        if not parts.wrapper or not naming.is_op_library(library.name):
            return False
        module = naming.generated_module(naming.stem(parts.definition))
        return module.encode() in draft.read(parts.wrapper)

    def check_op(self, subject: Subject, op: Anatomy) -> Iterator[Finding]:
        if op.generated or not op.library:
            return
        if not op.path.startswith(places.OPS) or not subject.is_new(op.path):
            return
        effect = f"there is no tf.raw_ops.{naming.identifier(op.name)}"
        yield self.finding(
            file=op.path,
            line=op.definition.line,
            cause=f"no rule generates the Python of {op.library.label}, so {effect}",
            fix=f"Add a rule like {places.model_generated_wrapper(subject.packages).label}.",
            # An op that no module calls may be meant for C++ alone.
            severity=Severity.ERROR if op.wrappers else Severity.WARNING,
        )


def _generator_of(draft: Draft, parts: Parts) -> Rule | None:
    """Return the rule beside the model op's that generates this op's Python, if there is one."""
    library = places.compiler_of(draft.packages, parts.definition).label
    model = places.model_module(draft.packages)
    # A generator has the group in its name or its deps. Without it, no rule need be asked.
    if naming.group_of_op_library(library.name).encode() not in model.build.data:
        return None
    for generator in draft.packages.generated_wrappers(model.label.package):
        if places.wraps(generator, library):
            return generator
    return None


# Imports


class _ImportRule(WiringRule):
    """A rule that something imports a module."""

    code = Code("module-not-imported", "Nothing imports a gradient or, up to 2.14, a wrapper")

    importer: str
    model_import: str  # a part of the importer's line for the model op
    effect: str  # of leaving the import out

    def check_module(self, subject: Subject, path: str) -> Iterator[Finding]:
        """Yield a finding if neither the importer nor any other module imports this one."""
        if path == places.USER_OPS_PY or _is_imported(subject, path, self.importer):
            return
        module = naming.module_name(path)
        yield self.finding(
            file=self.importer,
            line=line_of(subject.read(self.importer), self.model_import),
            cause=f"nothing imports {module.rpartition('.')[2]}, so {self.effect}",
            fix=f"Import {module} here.",
            unimported=path,
        )


class WrapperIsImported(_ImportRule):
    """standard_ops.py imports a wrapper, since older API generators see only loaded modules."""

    importer = places.STANDARD_OPS_PY
    model_import = f"{places.MODEL_GROUP} import"
    effect = "it exports nothing"

    def satisfy(self, draft: Draft, parts: Parts) -> None:
        wrapper = _new_wrapper(draft, parts)
        if wrapper:
            _add_import(draft, self.importer, f"from {naming.module_name(wrapper)} import *")

    def check_op(self, subject: Subject, op: Anatomy) -> Iterator[Finding]:
        if not subject.parses_for_names:
            for path in _exporting_wrappers(subject, op):
                yield from self.check_module(subject, path)


class GradientIsImported(_ImportRule):
    """gradients_impl.py imports a gradient. Newer releases seldom import standard_ops.py."""

    importer = places.GRADIENTS_PY
    model_import = f"import {places.MODEL_GRADIENT}"
    effect = "its gradient is not registered"

    def satisfy(self, draft: Draft, parts: Parts) -> None:
        if parts.gradient and draft.is_new(parts.gradient):
            statement = _plain_import(naming.module_name(parts.gradient))
            _add_import(draft, self.importer, statement, comment="pylint: disable=unused-import")

    def check_op(self, subject: Subject, op: Anatomy) -> Iterator[Finding]:
        for path in _gradient_modules(subject, op):
            for finding in self.check_module(subject, path):
                yield _softened_if_meant(subject, op, finding)


def _plain_import(module: str) -> str:
    parent, _, name = module.rpartition(".")
    return f"from {parent} import {name}"


def _add_import(draft: Draft, importer: str, statement: str, *, comment: str = "") -> None:
    line = statement
    if comment:
        line = f"{statement}  # {comment}"

    def with_import(data: bytes) -> bytes:
        key = (ImportEditor, importer)  # each op adds a line, so the file stays parsed
        if key not in draft.memo or draft.memo[key].data != data:
            draft.memo[key] = ImportEditor(data)
        editor: ImportEditor = draft.memo[key]
        editor.add(line)
        return editor.data

    draft.edit(importer, statement, with_import)


def _is_imported(subject: Subject, path: str, importer: str) -> bool:
    """Return whether a module is imported: by its usual importer, or else by any other."""
    parent, _, name = naming.module_name(path).rpartition(".")
    if _has_import(subject.read(importer), parent=parent, name=name):
        return True

    folders = [places.PYTHON]
    if subject.is_new(path):  # only a changed file can know of it
        folders = []
    for other in subject.index.modules_with(name, folders):
        if other == places.STANDARD_OPS_PY and _is_standard_ops_dead(subject):
            continue
        if _has_import(subject.read(other), parent=parent, name=name):
            return True
    return False


def _has_import(data: bytes, *, parent: str, name: str) -> bool:
    """Return whether a line starts with an import of, or from, the module `parent.name`."""
    # To compile a pattern for each module would cost more than these searches.
    module = f"{parent}.{name}"
    for opening in (f"from {parent} import {name}", f"from {module}", f"import {module}"):
        for before, after in itertools.pairwise(data.split(opening.encode())):
            _, _, indent = before.rpartition(b"\n")
            if not indent.strip() and not re.match(rb"\w", after):
                return True
    return False


def _is_standard_ops_dead(subject: Subject) -> bool:
    """Return whether nothing imports standard_ops.py, as from 2.16 on. Its imports never run."""
    is_named = b"standard_ops" in subject.read(places.MODULES_WITH_EXPORTS_PY)
    return subject.parses_for_names and not is_named


# Links


class _ModuleLinkRule(LinkRule):
    """A rule that the Python package depends on a module's library."""

    code = Code("module-not-linked", "The Python package does not depend on a wrapper or gradient")

    importer: str  # its library is the one to add the dep to

    def check_module(self, subject: Subject, path: str) -> Iterator[Finding]:
        """Yield a finding if the package does not reach the library of this module."""
        library = subject.packages.compiler_of(path)
        if library and path != places.USER_OPS_PY:
            yield from self.check_library(subject, library)

    def check_library(self, subject: Subject, library: Rule) -> Iterator[Finding]:
        """Yield a finding if the package does not reach this library."""
        aggregate = places.compiler_of(subject.packages, self.importer)
        user_ops = places.compiler_of(subject.packages, places.USER_OPS_PY)
        roots = [aggregate.label, user_ops.label, *_PACKAGE_ROOTS]
        if not subject.reaches(roots, [library.label], under=places.PYTHON):
            yield self.unlinked(library, aggregate, effect=_LEFT_OUT)


class WrapperIsLinked(_ModuleLinkRule):
    """The package reaches a wrapper's library, and through it the generated module."""

    importer = places.STANDARD_OPS_PY

    def satisfy(self, draft: Draft, parts: Parts) -> None:
        # The wrapper's dep on the generated module follows from its import, like any other.
        wrapper = _new_wrapper(draft, parts)
        if wrapper:
            deps.depend_on_module(draft, self.importer, naming.module_name(wrapper))

    def check_op(self, subject: Subject, op: Anatomy) -> Iterator[Finding]:
        for path in _exporting_wrappers(subject, op):
            yield from self.check_module(subject, path)
            yield from self._check_generated_module(subject, op, path)

    def _check_generated_module(
        self, subject: Subject, op: Anatomy, wrapper: str
    ) -> Iterator[Finding]:
        library = subject.packages.compiler_of(wrapper)
        if not op.generated or not library or not subject.is_changed(wrapper):
            return
        if subject.reaches([library.label], [op.generated.label]):
            return
        finding = self.unlinked(op.generated, library, effect=_LEFT_OUT)
        # Many older modules count on another one to bring a generated module into the package.
        if not subject.is_new(wrapper) and not subject.is_new(op.path):
            finding = replace(finding, severity=Severity.WARNING)
        yield finding


class GradientIsLinked(_ModuleLinkRule):
    """The package reaches a gradient's library."""

    importer = places.GRADIENTS_PY

    def satisfy(self, draft: Draft, parts: Parts) -> None:
        if parts.gradient and draft.is_new(parts.gradient):
            deps.depend_on_module(draft, self.importer, naming.module_name(parts.gradient))

    def check_op(self, subject: Subject, op: Anatomy) -> Iterator[Finding]:
        for path in _gradient_modules(subject, op):
            for finding in self.check_module(subject, path):
                yield _softened_if_meant(subject, op, finding)


class GeneratedModuleIsLinked(_ModuleLinkRule):
    """Where no wrapper uses a generated module, it takes the wrapper's place, for `tf.raw_ops`."""

    importer = places.STANDARD_OPS_PY

    def satisfy(self, draft: Draft, parts: Parts) -> None:
        if parts.op.kind is OpKind.USER or not draft.is_new(parts.definition):
            return
        generator = _generator_of(draft, parts)
        if not generator:
            return
        module = places.generated_module(generator)
        if not self._is_used(draft, parts, name=module.rpartition(".")[2]):
            _add_import(draft, self.importer, _plain_import(module))
            deps.depend_on_module(draft, self.importer, module)

    def _is_used(self, draft: Draft, parts: Parts, name: str) -> bool:
        """Return whether one of the set's modules names the generated one."""
        # The op's own wrapper comes first only because it is the likeliest.
        for path in (parts.wrapper or "", *draft.tree.files, *draft.rewired):
            if not roles.is_python(path):
                continue
            if roles.is_python_test(path) or roles.is_gradient_module(path):
                continue
            is_own = path in draft.tree.files or path in draft.rewired
            if is_own and name.encode() in draft.read(path):
                return True
        return False

    def check_op(self, subject: Subject, op: Anatomy) -> Iterator[Finding]:
        if op.generated and not op.wrappers and subject.is_new(op.path):
            yield from self.check_library(subject, op.generated)


# Which modules the rules are about


def _new_wrapper(draft: Draft, parts: Parts) -> str | None:
    """Return the op's wrapper, if that is a module of its own that the tree did not build."""
    if parts.op.wrapper is WrapperKind.STANDARD and parts.wrapper and draft.is_new(parts.wrapper):
        return parts.wrapper
    return None


def _exporting_wrappers(subject: Subject, op: Anatomy) -> Iterator[str]:
    """Yield the op's wrappers that export a name. Any other is its own users' business."""
    for path in op.wrappers:
        subject.module(path)  # raises if the file does not parse
        if api.python_exports(subject.read(path)):
            yield path


def _gradient_modules(subject: Subject, op: Anatomy) -> Iterator[str]:
    """Yield the modules that are only there for the op's gradient.

    In any other module, a gradient comes with the code that needs it.
    """
    for path in op.gradients:
        if path.startswith(f"{places.ADOPTED}/"):  # it imports TensorFlow, and its users import it
            continue
        is_new_and_private = subject.is_new(path) and b"tf_export" not in subject.read(path)
        if roles.is_gradient_module(path) or is_new_and_private:
            yield path


def _softened_if_meant(subject: Subject, op: Anatomy, finding: Finding) -> Finding:
    """Upstream leaves out the gradients of some experimental ops, so that is only a warning."""
    if not subject.is_changed(finding.file) and subject.is_released(op.name):
        return replace(finding, severity=Severity.WARNING)
    return finding
