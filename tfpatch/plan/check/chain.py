"""An op's chain: its parts from the definition to the tests, with the links that are broken."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from tfpatch.ground.system.errors import Misfit
from tfpatch.model.layout import api, places
from tfpatch.model.layout.packages import Rule
from tfpatch.model.ops import roles
from tfpatch.model.ops.anatomy import Anatomy
from tfpatch.plan import exports
from tfpatch.plan.check import build_files
from tfpatch.plan.check.result import CheckResult
from tfpatch.plan.findings import Finding, Severity
from tfpatch.plan.subject import Subject, Unreadable
from tfpatch.plan.wiring.public_api import NamesAreInGoldens, NamespacesAreListed
from tfpatch.plan.wiring.python_package import PythonIsGenerated
from tfpatch.plan.wiring.xla_allowlist import XlaKernelIsAllowed

# Any other error marks the link of the file or rule that it lies in.
_NAME_CODES = {
    "exported-twice",
    "golden-differs",
    NamespacesAreListed.code.name,
    NamesAreInGoldens.code.name,
}
_API_DEF_CODES = {"api-def-missing", "api-def-wrong-op", "api-def-argument", "doc-in-op"}
_CODES_WITH_OWN_LINK = {*_NAME_CODES, *_API_DEF_CODES, "no-kernel", PythonIsGenerated.code.name}

_PYTHON_PACKAGE = "the Python package"


@dataclass(kw_only=True)
class Link:
    """One part of an op, with the parts that carry it on into TensorFlow."""

    role: str
    name: str
    broken_by: list[str]  # the codes of its errors
    links: list["Link"] = field(default_factory=list)


def chain_of(result: CheckResult, op: Anatomy) -> list[Link]:
    """Return the chain of one of the ops that a result checked, with its errors marked on it."""
    findings = [finding for finding, ops in result.findings.items() if op.name in ops]
    try:
        return _ChainBuilder(result.subject, op, findings).build()
    except (Unreadable, Misfit):
        return [
            Link(role="definition", name=op.path, broken_by=[]),
            Link(role="the rest", name="cannot be read", broken_by=["syntax"]),
        ]


class _ChainBuilder:
    """Makes the links of one op. An `aggregate` is the name shown for what should link a rule."""

    def __init__(self, subject: Subject, op: Anatomy, findings: Iterable[Finding]) -> None:
        self.subject = subject
        self.op = op
        self.errors = [finding for finding in findings if finding.severity is Severity.ERROR]

    def build(self) -> list[Link]:
        op = self.op
        return [
            self._file("definition", op.path, aggregate="ops", detail=f":{op.definition.line}"),
            *self._kernels(),
            self._api_defs(),
            self._generated_wrapper(),
            *map(self._wrapper, op.wrappers),
            self._public_names(),
            *map(self._gradient, op.gradients),
            *map(self._xla_kernel, op.xla_kernels),
            *(self._file("test", path, aggregate=None) for path in op.tests),
        ]

    def _kernels(self) -> list[Link]:
        if not self.op.kernels:
            return [Link(role="kernel", name="none", broken_by=self._codes({"no-kernel"}))]

        links = []
        for path, kernels in self.op.kernels.items():
            if not path.startswith(places.CORE):
                aggregate = None
            elif path.startswith(places.USER_OPS) or path == self.op.path:
                aggregate = "ops"
            else:
                aggregate = "all_kernels"
            devices = ", ".join(sorted({kernel.device or "?" for kernel in kernels}))
            links.append(self._file("kernel", path, aggregate=aggregate, detail=f" ({devices})"))
        return links

    def _api_defs(self) -> Link:
        names = []
        for folder in (api.BASE_API, api.PYTHON_API):
            path = api.api_def_path(self.op.name, folder)
            if self.subject.tree.read(path):
                names.append(path.removeprefix(f"{places.API_DEFS}/"))
        return Link(
            role="api_def", name=", ".join(names) or "none", broken_by=self._codes(_API_DEF_CODES)
        )

    def _generated_wrapper(self) -> Link:
        role = "generated wrapper"
        if not self.op.generated:
            return Link(
                role=role, name="none", broken_by=self._codes({PythonIsGenerated.code.name})
            )
        aggregate = None
        if not self.op.wrappers:  # it takes the wrapper's place
            aggregate = "standard_ops"
        return self._rule(role, self.op.generated, aggregate=aggregate)

    def _wrapper(self, path: str) -> Link:
        aggregate = None
        if b"tf_export" in self.subject.read(path) and path != places.USER_OPS_PY:
            aggregate = _PYTHON_PACKAGE
        return self._file("Python wrapper", path, aggregate=aggregate)

    def _public_names(self) -> Link:
        keys = {name.export.key for name in exports.of_op(self.subject, self.op)}
        names = set()
        for _, name in keys:
            if (2, name) in keys:
                names.add(f"tf.{name}")
            else:
                names.add(f"tf.compat.v1.{name}")
        shown = ", ".join(sorted(names)) or "none"
        return Link(role="public names", name=shown, broken_by=self._codes(_NAME_CODES))

    def _gradient(self, path: str) -> Link:
        aggregate = None
        if roles.is_gradient_module(path):
            aggregate = _PYTHON_PACKAGE
        return self._file("gradient", path, aggregate=aggregate)

    def _xla_kernel(self, path: str) -> Link:
        aggregate = None
        if path.startswith(places.XLA_KERNELS):
            aggregate = "xla_ops"
        link = self._file("XLA kernel", path, aggregate=aggregate)
        link.broken_by += self._codes({XlaKernelIsAllowed.code.name})
        return link

    def _file(self, role: str, path: str, *, aggregate: str | None, detail: str = "") -> Link:
        """Make the link for a file, and below it that for the rule which builds it."""
        own_codes = set()
        import_codes = set()
        for error in self.errors:
            if error.file == path and error.code not in _CODES_WITH_OWN_LINK:
                own_codes.add(error.code)
            if error.unimported == path:
                import_codes.add(error.code)

        link = Link(role=role, name=path + detail, broken_by=[*sorted(own_codes), *import_codes])
        rule = self.subject.packages.compiler_of(path)
        if rule:
            link.links.append(self._rule("rule", rule, aggregate=aggregate))
        return link

    def _rule(self, role: str, rule: Rule, *, aggregate: str | None) -> Link:
        """Make the link for a rule, and below it that for its aggregate."""
        own_codes = set()
        linking_codes = set()
        for error in self.errors:
            if error.unlinked == rule.label:
                linking_codes.add(error.code)
            # An error about linking lies in the aggregate, but is about another rule.
            is_in_rule = error.file == rule.build_path and build_files.has_line(rule, error.line)
            if is_in_rule and not error.unlinked:
                own_codes.add(error.code)

        link = Link(role=role, name=str(rule.label), broken_by=sorted(own_codes))
        if aggregate and aggregate != rule.label.name:
            link.links.append(
                Link(role="linked by", name=aggregate, broken_by=sorted(linking_codes))
            )
        return link

    def _codes(self, wanted: Collection[str]) -> list[str]:
        """Return those of these codes that some error has."""
        return sorted({error.code for error in self.errors if error.code in wanted})
