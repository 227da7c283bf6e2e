"""The rules that some Bazel target builds each of an op's files.

There is one for each kind of file, since each gets another kind of target. They share a code.
"""

import ast
import posixpath
from collections.abc import Iterator, Sequence
from functools import partial
from typing import ClassVar

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import python_edits
from tfpatch.ground.text.starlark.buildifier import Value
from tfpatch.model.layout import declared, naming, places
from tfpatch.model.layout.packages import Rule, within
from tfpatch.model.ops import roles
from tfpatch.model.ops.roles import Role
from tfpatch.model.sets.model import OpKind, WrapperKind, XlaKernel
from tfpatch.plan.draft import Draft
from tfpatch.plan.findings import Finding
from tfpatch.plan.subject import Subject
from tfpatch.plan.wiring import deps, kernel_targets, targets_of_tests
from tfpatch.plan.wiring.parts import Parts, XlaParts
from tfpatch.plan.wiring.rule import Code, WiringRule


class SourcesAreBuilt(WiringRule):
    """The test that all these rules share. Each applies it to the files of its own role."""

    code = Code("source-in-no-rule", "No rule builds the file")
    role: ClassVar[Role]

    def check_file(self, subject: Subject, path: str) -> Iterator[Finding]:
        if _role_by_place(path) is not self.role or not places.is_orphan(subject.packages, path):
            return
        if is_user_op_source(path):
            return  # it needs no rule of its own: `user-op-hidden` says why the glob misses it
        if not _may_be_held(subject, path):
            package = subject.packages.label_of(path).package
            yield self.finding(
                file=path,
                line=1,
                cause="no rule builds this file",
                fix=f"Add it to a rule in {package}/BUILD.",
            )


def _role_by_place(path: str) -> Role:
    """Give every source exactly one of the roles below, so that none goes unchecked."""
    if roles.is_test(path):
        return Role.PYTHON_TEST  # which stands for tests of any language
    if roles.is_gradient_module(path):
        return Role.GRADIENT
    if roles.is_python(path):
        return Role.WRAPPER
    if path.startswith(f"{places.OPS}/"):
        return Role.DEFINITION
    if path.startswith(f"{places.XLA_KERNELS}/"):
        return Role.XLA_KERNEL
    return Role.KERNEL


def is_ordinary_source(path: str) -> bool:
    """Return whether a file is a C++ source that every build compiles into the library."""
    if not roles.is_standard_source(path):
        return False
    return not roles.is_cpp_test(path) and not roles.is_gpu_code(path)


def is_user_op_source(path: str) -> bool:
    """Return whether a file is one that the glob of user ops is meant to take."""
    return path.startswith(f"{places.USER_OPS}/") and is_ordinary_source(path)


def _may_be_held(subject: Subject, path: str) -> bool:
    """Return whether a file that no rule seems to build may be built all the same."""
    label = subject.packages.label_of(path)

    # A macro may take the file under an attribute of its own, or by the rule's name.
    for rule in subject.packages.rules(label.package).values():
        if rule.call.name and not declared.is_plain(rule.call):
            listed = rule.build.strings(rule.call, *rule.call.attributes)
            if label.name in listed or rule.label.name == naming.stem(path):
                return True

    # Upstream hands some files to other packages, through a filegroup.
    if subject.is_new(path):
        return False
    owners = subject.packages.owners(path)
    return any(rule.kind == "filegroup" and label.name in rule.file_items() for rule in owners)


class DefinitionIsBuilt(SourcesAreBuilt):
    """A standard op's definition is in an op library, and a user op's is in the glob."""

    role = Role.DEFINITION

    def satisfy(self, draft: Draft, parts: Parts) -> None:
        path = parts.definition
        library = draft.packages.compiler_of(path)
        is_in_user_glob = library is not None and library.label.name == naming.USER_OP_LIBRARY

        if parts.op.kind is OpKind.USER:
            if not is_in_user_glob:
                cause = f"{naming.USER_OP_LIBRARY} does not take this file"
                raise Misfit(f"{cause}; put it directly in {places.USER_OPS}").in_file(path)
        elif is_in_user_glob:
            advice = f'say kind = "user", or move it to {places.OPS}'
            raise Misfit(f"{path} is where user ops go; {advice}", path=path)
        elif not library:
            _add_op_library(draft, parts)


def _add_op_library(draft: Draft, parts: Parts) -> None:
    path = parts.definition
    model = places.model_op_library(draft.packages)
    package = draft.packages.label_of(path).package
    group = naming.stem(path)
    name = naming.op_library(group)
    kernel_targets.require_free_name(draft, package=package, name=name, path=path)

    suits_the_macro = posixpath.dirname(path) == places.OPS and roles.is_standard_source(path)
    if not suits_the_macro or draft.patch_set.has_flags:
        # The macro takes only a `.cc` of one folder, and no flags, so write out its library.
        library: dict[str, Value] = {
            "name": name,
            "srcs": [within(package, path)],
            "linkstatic": 1,
            "visibility": ["//visibility:public"],
            # Nothing refers to a registration, so without this the linker would drop the op.
            "alwayslink": 1,
        }
        draft.add_rule(package, places.macro_of(model, "cc_library"), library)
        return

    needed = deps.labels_for(draft, path, package=package)
    needed.update(deps.stated_labels(parts.op.deps.get("definition", ()), package=package))
    if needed <= {*model.deps, places.FRAMEWORK}:
        draft.add_items(model, naming.OP_LIB_NAMES, [group])
        return

    # A call's deps go to all of its libraries, so this one gets a call of its own.
    call: dict[str, Value] = {"is_external": False, naming.OP_LIB_NAMES: [group]}
    folder = model.call.string("sub_directory")
    if folder is not None:
        call["sub_directory"] = folder
    draft.add_rule(package, places.macro_of(model), call)


class KernelsAreBuilt(SourcesAreBuilt):
    """An op's kernel files are in a kernel library, or in the rule that has the others."""

    role = Role.KERNEL

    def satisfy(self, draft: Draft, parts: Parts) -> None:
        kernel_targets.place_sources(draft, parts.kernels, definition=parts.definition)


class XlaKernelsAreBuilt(SourcesAreBuilt):
    """An XLA kernel is a source of the aggregate, or has a library where that lists no sources."""

    role = Role.XLA_KERNEL

    def satisfy_xla(self, draft: Draft, kernel: XlaKernel, parts: XlaParts) -> None:
        aggregate = places.all_xla_kernels(draft.packages)
        # An aggregate with no sources is not `alwayslink`, so the linker would drop one given it.
        # Nor may the set's flags reach the aggregate's other sources.
        if "srcs" in aggregate.call.attributes and not draft.patch_set.has_flags:
            self._join_aggregate(draft, aggregate, parts.kernels)
        kernel_targets.place_sources(draft, parts.kernels)

    def _join_aggregate(self, draft: Draft, aggregate: Rule, paths: Sequence[str]) -> None:
        for path in paths:
            label = draft.packages.label_of(path)
            if label.package == aggregate.label.package and not draft.packages.compiler_of(path):
                draft.add_items(aggregate, "srcs", [label.name])


class WrapperIsBuilt(SourcesAreBuilt):
    """A standard wrapper has a library. A user wrapper is a part of user_ops.py, which has one."""

    role = Role.WRAPPER

    def satisfy(self, draft: Draft, parts: Parts) -> None:
        if parts.op.wrapper is WrapperKind.USER:
            self._append_user_wrapper(draft, parts)
        elif parts.wrapper:
            _add_python_library(draft, parts.wrapper)

    def _append_user_wrapper(self, draft: Draft, parts: Parts) -> None:
        if parts.op.user_wrapper is not None:
            append = partial(python_edits.append_code, code=parts.op.user_wrapper)
            draft.edit(places.USER_OPS_PY, "append the wrapper", append)
            return

        # A patch of the set may have put the wrapper there.
        function = naming.snake_case(parts.op.name)
        if function.encode() not in draft.read(places.USER_OPS_PY):
            advice = 'name a file of the set with `user_wrapper`, or say wrapper = "none"'
            raise Misfit(f"it has no Python wrapper; {advice}")


class GradientIsBuilt(SourcesAreBuilt):
    """The module with an op's gradient has a library."""

    role = Role.GRADIENT

    def satisfy(self, draft: Draft, parts: Parts) -> None:
        if parts.gradient:
            _add_python_library(draft, parts.gradient)


def _add_python_library(draft: Draft, path: str) -> None:
    """Give a module a library like the model op's, unless some rule builds it already."""
    if draft.packages.compiler_of(path):
        return
    model = places.model_module(draft.packages)
    package = draft.packages.label_of(path).package

    library: dict[str, Value] = {"name": naming.stem(path), "srcs": [within(package, path)]}
    for attribute in ("srcs_version", "strict_deps"):  # each release has its own habit
        node = model.call.attributes.get(attribute)
        if isinstance(node, ast.Constant) and isinstance(node.value, str | int):
            library[attribute] = node.value
    draft.add_rule(package, places.macro_of(model), library)


class TestsAreBuilt(SourcesAreBuilt):
    """Each test file has a test target, with its deps."""

    role = Role.PYTHON_TEST

    def satisfy(self, draft: Draft, parts: Parts) -> None:
        for path in parts.tests:
            targets_of_tests.add(
                draft,
                path,
                tested=[parts.definition, *parts.kernels],
                stated_deps=parts.op.deps.get("tests", ()),
                options={},
            )

    def satisfy_xla(self, draft: Draft, kernel: XlaKernel, parts: XlaParts) -> None:
        for path in parts.tests:
            targets_of_tests.add(
                draft,
                path,
                tested=parts.kernels,
                stated_deps=kernel.deps.get("tests", ()),
                options={"xla_enabled": True},
            )
