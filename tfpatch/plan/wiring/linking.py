"""The rules that an op's C++ is linked into TensorFlow.

A library that builds, but that no aggregate reaches, fails no build. Its op is simply not there.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import naming, places
from tfpatch.model.layout.packages import Rule
from tfpatch.model.ops.anatomy import Anatomy
from tfpatch.model.sets.model import OpKind, XlaKernel
from tfpatch.plan.draft import Draft
from tfpatch.plan.findings import Finding, Severity
from tfpatch.plan.subject import Subject
from tfpatch.plan.wiring import deps
from tfpatch.plan.wiring.parts import Parts, XlaParts
from tfpatch.plan.wiring.rule import Code, WiringRule


class LinkRule(WiringRule):
    """A rule that an aggregate reaches a library through its deps."""

    def unlinked(self, library: Rule, aggregate: Rule, *, effect: str) -> Finding:
        """Make the finding for a library that an aggregate does not reach."""
        dep = library.label.written_in(aggregate.label.package)
        return self.finding(
            file=aggregate.build_path,
            line=aggregate.call.node.lineno,
            cause=f"{aggregate.label} does not reach {library.label}, so {effect}",
            fix=f'Add "{dep}" to the deps of {aggregate.label.name}.',
            unlinked=library.label,
        )


class OpLibraryIsLinked(LinkRule):
    """The aggregate of all ops reaches the library with an op's definition."""

    code = Code("op-not-linked", "`//tensorflow/core:ops` does not reach the op library")

    def satisfy(self, draft: Draft, parts: Parts) -> None:
        if parts.op.kind is OpKind.USER or not draft.is_new(parts.definition):
            return
        library = places.compiler_of(draft.packages, parts.definition)
        aggregate = places.all_ops(draft.packages)
        linked = _Linked.of(draft, roots=(aggregate.label,), under=library.label.package)
        if library.label not in linked.labels:
            linked.add(library, aggregate)

    def check_op(self, subject: Subject, op: Anatomy) -> Iterator[Finding]:
        if not op.library or not op.path.startswith((places.OPS, places.USER_OPS)):
            return
        if subject.is_among_all_ops(op.path):
            return
        if not _is_used_elsewhere(subject, op.path, subject.packages.owners(op.path)):
            aggregate = places.all_ops(subject.packages)
            yield self.unlinked(op.library, aggregate, effect="its ops are not linked")


class _KernelLinkRule(LinkRule):
    """The test that plain kernels and XLA kernels share."""

    folder: str  # where the stock kernels of this kind are

    def aggregate(self, subject: Subject) -> Rule:
        """Return the rule that lists the kernels."""
        raise NotImplementedError

    def roots(self, subject: Subject) -> list[Label]:
        """Return the targets of which one must reach each kernel."""
        return [self.aggregate(subject).label]

    def check_kernel(self, subject: Subject, op: Anatomy, path: str) -> Iterator[Finding]:
        """Yield the finding for one file that registers a kernel of the op, if it has one."""
        compilers = subject.compilers_of(path)
        is_in_folder = path.startswith(self.folder)
        if not compilers or not (is_in_folder or subject.is_new(path)):
            return
        aggregate = self.aggregate(subject)
        library = places.compiler_of(subject.packages, path)
        if library.label.name == naming.USER_OP_LIBRARY or path == op.path:
            return  # it is linked with the op's definition

        under = self.folder if is_in_folder else f"{places.TOP}/"
        if subject.reaches(self.roots(subject), [rule.label for rule in compilers], under=under):
            if library.label == aggregate.label:
                yield from self._dropped_by_the_linker(aggregate, path)
        elif not _is_used_elsewhere(subject, path, compilers):
            finding = self.unlinked(library, aggregate, effect="its kernels are not linked")
            if not is_in_folder:  # such as a TPU's, which a program of its own may link
                finding = replace(finding, severity=Severity.WARNING)
            yield finding

    def _dropped_by_the_linker(self, aggregate: Rule, path: str) -> Iterator[Finding]:
        if aggregate.kind == "cc_library" and "alwayslink" not in aggregate.call.attributes:
            effect = "the linker may drop the kernels in its srcs"
            yield self.finding(
                file=path,
                line=1,
                cause=f"{aggregate.label} is not alwayslink, so {effect}",
                fix="Give the file a tf_kernel_library, and depend on that.",
            )


class KernelsAreLinked(_KernelLinkRule):
    """The aggregate of all kernels reaches each library with a kernel of the op."""

    code = Code("kernel-not-linked", "`all_kernels` does not reach the kernel")
    folder = places.KERNELS

    def satisfy(self, draft: Draft, parts: Parts) -> None:
        op_library = places.compiler_of(draft.packages, parts.definition)
        for library in _libraries_of_new_files(draft, parts.kernels):
            if library.label.name not in (naming.USER_OP_LIBRARY, op_library.label.name):
                self._link(draft, library)

    def _link(self, draft: Draft, library: Rule) -> None:
        aggregate = places.all_kernels(draft.packages)
        roots = (aggregate.label, places.ALL_KERNELS)  # the latter lists a few kernels itself
        linked = _Linked.of(draft, roots=roots, under=places.KERNELS)
        if library.label in linked.labels:
            return
        if library.label.package != places.KERNELS:
            aggregate = linked.aggregate_in(library.label.package) or aggregate
        linked.add(library, aggregate)

    def aggregate(self, subject: Subject) -> Rule:
        return places.all_kernels(subject.packages)

    def roots(self, subject: Subject) -> list[Label]:
        return subject.kernel_roots()

    def check_op(self, subject: Subject, op: Anatomy) -> Iterator[Finding]:
        for path in op.kernels:
            yield from self.check_kernel(subject, op, path)


class XlaKernelsAreLinked(_KernelLinkRule):
    """The aggregate of XLA kernels builds, or reaches, each XLA kernel of the op."""

    code = Code("xla-kernel-not-linked", "`xla_ops` does not reach the XLA kernel")
    folder = places.XLA_KERNELS

    def satisfy_xla(self, draft: Draft, kernel: XlaKernel, parts: XlaParts) -> None:
        aggregate = places.all_xla_kernels(draft.packages)
        deps.depend(draft, aggregate, _libraries_of_new_files(draft, parts.kernels))

    def aggregate(self, subject: Subject) -> Rule:
        return places.all_xla_kernels(subject.packages)

    def check_op(self, subject: Subject, op: Anatomy) -> Iterator[Finding]:
        for path in op.xla_kernels:
            yield from self.check_kernel(subject, op, path)


# For satisfying


def _libraries_of_new_files(draft: Draft, paths: Sequence[str]) -> list[Rule]:
    libraries = {}
    for path in filter(draft.is_new, paths):
        library = places.compiler_of(draft.packages, path)
        libraries[library.label] = library
    return list(libraries.values())


class _Linked:
    """All that some roots depend on, through packages that start with `under`.

    The search visits a thousand rules. So it is made once for all ops, and kept up by `add`.
    """

    def __init__(self, draft: Draft, roots: tuple[Label, ...], under: str) -> None:
        self._draft = draft
        self._under = under
        self.labels: set[Label] = set()
        for root in roots:
            self.labels |= draft.packages.reached(root, under)

    @classmethod
    def of(cls, draft: Draft, *, roots: tuple[Label, ...], under: str) -> "_Linked":
        """Return the draft's own search from these roots."""
        key = (cls, roots, under)
        if key not in draft.memo:
            draft.memo[key] = cls(draft, roots, under)
        linked: _Linked = draft.memo[key]
        return linked

    def add(self, library: Rule, aggregate: Rule) -> None:
        """Link a library, by listing it in an aggregate that is linked."""
        deps.depend(self._draft, aggregate, [library])
        self.labels |= self._draft.packages.reached(library.label, self._under)

    def aggregate_in(self, package: str) -> Rule | None:
        """Return a package's own aggregate: its largest linked library that has only deps."""
        groups = []
        for rule in self._draft.packages.rules(package).values():
            is_group = rule.kind == "cc_library" and not list(rule.file_items())
            if is_group and rule.label in self.labels:
                groups.append(rule)
        return max(groups, key=lambda rule: len(rule.deps), default=None)


# For checking


def _is_used_elsewhere(subject: Subject, path: str, libraries: Iterable[Rule]) -> bool:
    """Return whether a stock file's library is linked by anything at all.

    Some of TensorFlow's own libraries are linked in by other ways, or loaded at run time.
    """
    if subject.is_new(path):
        return False
    for library in libraries:
        for rule in _rules_near_mentions(subject, library.label):
            if rule.is_test or rule.is_generated_wrapper or rule.kind == "alias":
                continue
            if any(_stands_for(subject, dep, library.label) for dep in rule.deps):
                return True
    return False


def _rules_near_mentions(subject: Subject, label: Label) -> Iterator[Rule]:
    """Yield the rules of each BUILD file whose text has the label. That spares parsing the rest."""
    package = re.escape(label.package)
    mention = re.compile(rf'(?<!name = )"(//{package})?:{re.escape(label.name)}"'.encode())
    for build_path in subject.index.build_files_with(f':{label.name}"'):
        if mention.search(subject.read(build_path)):
            yield from subject.packages.rules(
                subject.packages.label_of(build_path).package
            ).values()


def _stands_for(subject: Subject, dep: Label, library: Label) -> bool:
    """Return whether a dep is the library, or an alias of it.

    Aliases keep the name. But so do an op's kernel, XLA kernel and module, in their own packages.
    """
    if dep == library:
        return True
    if dep.name != library.name:
        return False
    namesake = subject.packages.rule(dep)
    return namesake is None or namesake.kind == "alias"  # a loop declares some aliases unseen
