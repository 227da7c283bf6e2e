"""Whether a source file is in the right rule, and that rule has the deps that the file needs."""

import posixpath
import re
import sys
from collections.abc import Iterator, Sequence

from tfpatch.ground.system.errors import did_you_mean
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import cpp, declared, places
from tfpatch.model.layout.packages import Rule, stem, within
from tfpatch.model.ops import anatomy
from tfpatch.model.tree.view import contents
from tfpatch.plan.check.findings import ERROR, WARNING, Finding
from tfpatch.plan.check.subject import Subject

USER_LIBRARY = "user_ops_op_lib"
_HEADERS_THAT_NEED_EIGEN = (
    "tensorflow/core/framework/op_kernel.h",
    "tensorflow/core/framework/tensor.h",
)
_GENERATED_HEADER = re.compile(
    r"\.(pb|pb_text|grpc\.pb)\.h$|\.inc$|_generated\.h$|^tensorflow/cc/ops/"
)


def placement(subject: Subject, path: str) -> Iterator[Finding]:
    rules = [rule for rule in subject.packages.owners(path) if rule.compiles]
    in_user_glob = any(rule.label.name == USER_LIBRARY for rule in rules)
    is_ordinary = path.endswith(".cc") and not path.endswith(("_test.cc", ".cu.cc"))
    if in_user_glob and not is_ordinary and path.endswith(".cc"):
        cause = f"the glob of {USER_LIBRARY} takes this file, and compiles it as ordinary code"
        yield Finding("taken-by-user-glob", path, 1, cause, f"Move it to {places.KERNELS}.")
    elif path.startswith(f"{places.USER_OPS}/") and is_ordinary and not rules:
        package = subject.packages.label_of(path).package
        is_stray = not any(
            USER_LIBRARY in r.label and r.compiles for r in subject.packages.rules(package).values()
        )
        cause = f"{f'{package}/BUILD' if is_stray else 'its subfolder'} hides it from the glob of {USER_LIBRARY}"
        fix = "Remove that BUILD file." if is_stray else f"Put it directly in {places.USER_OPS}."
        yield Finding("user-op-hidden", path, 1, cause, fix)
    elif subject.packages.is_orphan(path) and not _may_be_held(subject, path):
        fix = f"Add it to a rule in {subject.packages.label_of(path).package}/BUILD."
        yield Finding("source-in-no-rule", path, 1, "no rule builds this file", fix)
    elif is_ordinary:
        yield from _prefixes(subject, path, rules)


def _may_be_held(subject: Subject, path: str) -> bool:
    """A macro may take the file under an attribute of its own, or by the rule's name."""
    label = subject.packages.label_of(path)
    for rule in subject.packages.rules(label.package).values():
        if not declared.is_plain(rule.call) and rule.call.name:
            listed = rule.build.strings(rule.call, *rule.call.attributes)
            if label.name in listed or rule.label.name == stem(path):
                return True
    exported = any(
        rule.kind == "filegroup" and label.name in rule.file_items()
        for rule in subject.packages.owners(path)
    )
    return exported and not subject.is_new(path)


def _prefixes(subject: Subject, path: str, rules: Sequence[Rule]) -> Iterator[Finding]:
    name = subject.packages.label_of(path).name
    for rule in rules:
        prefix = rule.call.string("prefix")
        if not prefix or not name.startswith(prefix) or prefix == name.removesuffix(".cc"):
            continue
        cause, fix = (
            f"the prefix {prefix!r} of {rule.label} takes this file",
            "Rename the file, or list that rule's srcs.",
        )
        linked = [
            r for r in rules if subject.reaches(kernel_roots(subject), [r.label], places.KERNELS)
        ]
        if len(linked) > 1 and rule in linked and b"REGISTER_" in subject.read(path):
            yield Finding(
                "taken-by-prefix", path, 1, f"{cause} too, so its kernels are registered twice", fix
            )
        elif subject.is_new(path) and not subject.is_new(f"{rule.label.package}/{prefix}.cc"):
            yield Finding("taken-by-prefix", path, 1, cause, fix, WARNING)


def kernel_roots(subject: Subject) -> list[Label]:
    aggregate = places.all_kernels(subject.packages).label
    return [aggregate, aggregate._replace(name="all_kernels")]


def line_ends(subject: Subject, path: str) -> Iterator[Finding]:
    data = subject.read(path)
    if (data.startswith(b"#!") or path.endswith(".sh")) and b"\r\n" in data:
        yield Finding(
            "crlf-script",
            path,
            1,
            "a shell cannot run a script with CRLF",
            "Save it with LF.",
            WARNING,
        )


def includes(subject: Subject, path: str) -> Iterator[Finding]:
    """Only the lines that are new: upstream leans on deps that its macros add."""
    rule, old = subject.packages.compiler_of(path), cpp.includes(contents(subject.base, path))
    for include, line in cpp.includes(subject.read(path)).items():
        if (
            include in old
            or include.for_gpu
            or ".cu." in path
            or _GENERATED_HEADER.search(include.path)
        ):
            continue
        header = subject.owners.header_path(include.path, path)
        if header is None and include.path.startswith("tensorflow/"):
            folder, name = posixpath.split(include.path)
            cause = f"{include.path} is not in this tree{did_you_mean(name, subject.tree.entries(folder))}"
            yield Finding(
                "unknown-include",
                path,
                line,
                cause,
                "Mend the path, unless it is generated.",
                WARNING,
            )
        elif header and rule and not rule.holds(within(rule.label.package, header)):
            best = subject.owners.of_header(header)
            if best:
                labels = [owner.label for owner in (*best, *subject.packages.owners(header))]
                yield from _dep(subject, rule, labels, path, line, include.path)


def imports(subject: Subject, path: str) -> Iterator[Finding]:
    rule, old = subject.packages.compiler_of(path), contents(subject.base, path)
    for name, line in subject.module(path).imports.items():
        parent, _, last = name.rpartition(".")
        if (
            not name.startswith("tensorflow.python.")
            or name.partition(".")[0] in sys.stdlib_module_names
        ):
            continue
        if re.search(rf"from {re.escape(parent)} import {re.escape(last)}\s".encode(), old):
            continue
        if owners := subject.owners.of_module(name):
            yield from (
                _dep(subject, rule, [owner.label for owner in owners], path, line, name)
                if rule
                else ()
            )


def _dep(
    subject: Subject, rule: Rule, owners: list[Label], path: str, line: int, what: str
) -> Iterator[Finding]:
    implied = [places.FRAMEWORK] if rule.call.name is None else []
    is_whole_package = anatomy.is_test(path) and places.TENSORFLOW_PY in rule.deps
    if not is_whole_package and not subject.reaches([rule.label, *implied], owners):
        cause = f"{what} belongs to {owners[0]}, which is not among the deps of {rule.label}"
        severity = ERROR if _cannot_compile(rule, path, what) else WARNING
        yield Finding(
            "dep-missing", path, line, cause, f"Add it to that rule in {rule.build_path}.", severity
        )


def _cannot_compile(rule: Rule, path: str, include: str) -> bool:
    """Whether a missing dep is certain to fail, as no other dep can bring in what the header needs."""
    is_plain = rule.kind in ("cc_library", "tf_kernel_library")
    has_deps = any(name.endswith("deps") for name in rule.call.attributes)
    is_compiled = path.endswith(".cc") and not rule.holds(
        within(rule.label.package, path), "hdrs", "textual_hdrs"
    )
    return is_plain and not has_deps and is_compiled and include in _HEADERS_THAT_NEED_EIGEN
