"""The rule that a Bazel target lists a dep for each new include and import of its files."""

import re
from collections.abc import Iterator, Sequence

from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import cpp, places
from tfpatch.model.layout.packages import Rule, within
from tfpatch.model.ops import roles
from tfpatch.model.sets.model import XlaKernel
from tfpatch.plan.draft import Draft
from tfpatch.plan.findings import Finding, Severity
from tfpatch.plan.subject import Subject
from tfpatch.plan.wiring import deps
from tfpatch.plan.wiring.parts import Parts, XlaParts
from tfpatch.plan.wiring.rule import Code, WiringRule


class DepsAreListed(WiringRule):
    """A target depends on the owner of all that its files newly include or import.

    Only new lines count: upstream leans on deps that its macros add. Wiring lists the owner itself,
    while the check accepts any path to it. A test gets its deps with its target.
    """

    code = Code("dep-missing", "The owner of a new include or import is not among the deps")

    def satisfy(self, draft: Draft, parts: Parts) -> None:
        stated = parts.op.deps
        self._complete(draft, [parts.definition], stated.get("definition", ()))
        self._complete(draft, parts.kernels, stated.get("kernels", ()))
        if parts.wrapper:
            self._complete(draft, [parts.wrapper], stated.get("wrapper", ()))
        if parts.gradient:
            self._complete(draft, [parts.gradient], stated.get("gradient", ()))

        if draft.patch_set.adopted and parts.op == draft.patch_set.ops[0]:  # once serves all ops
            self._complete_adopted_modules(draft)

        # A patch of the set may have put more imports beside those of the ops.
        if draft.is_new(parts.definition):
            self._complete_importers(draft)

    def _complete_adopted_modules(self, draft: Draft) -> None:
        for entry in draft.patch_set.files:
            is_module = roles.is_python(entry.file) and not draft.packages.test_of(entry.file)
            if is_module and draft.packages.compiler_of(entry.file):
                deps.complete_outside_tensorflow(draft, entry.file)

    def _complete_importers(self, draft: Draft) -> None:
        if self in draft.memo:  # once serves all ops
            return
        draft.memo[self] = True
        for importer in (places.STANDARD_OPS_PY, places.GRADIENTS_PY):
            if importer in draft.tree.files:
                deps.complete(draft, importer)

    def satisfy_xla(self, draft: Draft, kernel: XlaKernel, parts: XlaParts) -> None:
        self._complete(draft, parts.kernels, kernel.deps.get("kernels", ()))

    def _complete(self, draft: Draft, paths: Sequence[str], stated: Sequence[str]) -> None:
        for path in paths:
            deps.complete(draft, path, stated=stated)

    def check_file(self, subject: Subject, path: str) -> Iterator[Finding]:
        if not subject.is_changed(path):
            return
        rule = subject.packages.compiler_of(path)
        if not rule:
            return
        if roles.is_python(path):
            yield from self._check_imports(subject, rule, path)
        else:
            yield from self._check_includes(subject, rule, path)

    def _check_includes(self, subject: Subject, rule: Rule, path: str) -> Iterator[Finding]:
        for include, line in new_includes(subject, path).items():
            header = subject.owners.header_path(include, path)
            if not header or rule.holds(within(rule.label.package, header)):
                continue
            best = subject.owners.of_header(header)
            if not best:
                continue
            owners = [owner.label for owner in (*best, *subject.packages.owners(header))]
            if not _has_dep(subject, rule, path, owners):
                yield self._missing(rule, owners[0], path=path, line=line, used=include)

    def _check_imports(self, subject: Subject, rule: Rule, path: str) -> Iterator[Finding]:
        old_data = subject.read_base(path)
        for name, line in subject.module(path).imports.items():
            if not name.startswith("tensorflow.python.") or _has_import(old_data, name):
                continue
            owners = [owner.label for owner in subject.owners.of_module(name)]
            if owners and not _has_dep(subject, rule, path, owners):
                yield self._missing(rule, owners[0], path=path, line=line, used=name)

    def _missing(self, rule: Rule, owner: Label, *, path: str, line: int, used: str) -> Finding:
        severity = Severity.WARNING
        if _cannot_compile(rule, path, used):
            severity = Severity.ERROR
        return self.finding(
            file=path,
            line=line,
            cause=f"{used} belongs to {owner}, which is not among the deps of {rule.label}",
            fix=f"Add it to that rule in {rule.build_path}.",
            severity=severity,
        )


def new_includes(subject: Subject, path: str) -> dict[str, int]:
    """Return what a file newly includes, with the lines, as far as source can tell its owner.

    That leaves out generated headers, and those that only a build for a GPU reads.
    """
    if roles.is_gpu_code(path):
        return {}
    old_includes = cpp.includes(subject.read_base(path))
    lines = {}
    for include, line in cpp.includes(subject.read(path)).items():
        if include in old_includes or include.for_gpu or roles.is_generated_header(include.path):
            continue
        lines[include.path] = line
    return lines


def _has_import(data: bytes, name: str) -> bool:
    """Return whether a text has `from a import b` for the name `a.b`. It need not parse."""
    parent, _, last = name.rpartition(".")
    statement = f"from {parent} import {last}".encode()
    return statement in data and bool(re.search(re.escape(statement) + rb"\s", data))


def _has_dep(subject: Subject, rule: Rule, path: str, owners: list[Label]) -> bool:
    if roles.is_test_code(path) and places.TENSORFLOW_PY in rule.deps:
        return True  # it has the whole package
    return subject.reaches(deps.implied_deps(rule), owners)


def _cannot_compile(rule: Rule, path: str, include: str) -> bool:
    """Return whether a missing dep is certain to fail: no other can bring what the header needs."""
    if include not in places.HEADERS_THAT_NEED_EIGEN or not roles.is_standard_source(path):
        return False
    if rule.kind not in ("cc_library", "tf_kernel_library"):  # another macro may add deps
        return False
    if any(attribute.endswith("deps") for attribute in rule.call.attributes):
        return False
    # A source that is listed as a header is compiled only where it is included.
    return not rule.holds(within(rule.label.package, path), "hdrs", "textual_hdrs")
