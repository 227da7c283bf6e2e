"""An op's chain, from its definition to its tests, with the links that are broken."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from tfpatch.ground.system.errors import Misfit
from tfpatch.model.layout import api, places
from tfpatch.model.layout.packages import Rule
from tfpatch.model.ops.anatomy import Anatomy
from tfpatch.plan.check import public_names
from tfpatch.plan.check.findings import ERROR, Finding
from tfpatch.plan.check.subject import Subject, Unreadable

_PUBLIC = ("exported-twice", "namespace-missing", "golden-missing", "golden-differs")
_API_DEF = ("api-def-missing", "api-def-wrong-op", "api-def-argument", "doc-in-op")
# These have a link of their own, so they do not mark the file that they point at.
_ELSEWHERE = (*_PUBLIC, *_API_DEF, "no-kernel", "generated-wrapper-missing")
_LINKING = ("op-not-linked", "kernel-not-linked", "xla-kernel-not-linked", "module-not-linked")


@dataclass
class Link:
    role: str
    name: str
    broken_by: list[str]  # the codes of its errors
    links: list["Link"] = field(default_factory=list)


class _Drawing:
    def __init__(self, subject: Subject, findings: Iterable[Finding]) -> None:
        self.subject = subject
        self.errors = [finding for finding in findings if finding.severity == ERROR]

    def codes(self, wanted: Sequence[str], naming: str = "") -> list[str]:
        return sorted(
            {
                f.code
                for f in self.errors
                if f.code in wanted and naming in f"{f.cause.replace(',', ' ')} "
            }
        )

    def file(self, role: str, path: str, aggregate: str | None = None, detail: str = "") -> Link:
        own = sorted({f.code for f in self.errors if f.file == path and f.code not in _ELSEWHERE})
        own += self.codes(
            ["module-not-imported"], f"imports {path.rpartition('/')[2].removesuffix('.py')} "
        )
        rule = self.subject.packages.compiler_of(path)
        return Link(
            role, f"{path}{detail}", own, [self.rule("rule", rule, aggregate)] if rule else []
        )

    def rule(self, role: str, rule: Rule, aggregate: str | None) -> Link:
        lines = range(rule.call.node.lineno, (rule.call.node.end_lineno or 0) + 1)
        own = {
            f.code
            for f in self.errors
            if f.file == rule.build_path and f.line in lines and f.code not in _LINKING
        }
        linked = self.codes(_LINKING, f"reach {rule.label} ")
        is_itself = aggregate in (None, rule.label.name)
        return Link(
            role,
            str(rule.label),
            sorted(own),
            [] if is_itself else [Link("linked by", aggregate or "", linked)],
        )

    def chain(self, op: Anatomy) -> list[Link]:
        links = [self.file("definition", op.path, "ops", f":{op.definition.line}")]
        for path, kernels in op.kernels.items():
            devices = ", ".join(sorted({kernel.device or "?" for kernel in kernels}))
            aggregate = (
                "ops" if path.startswith(places.USER_OPS) or path == op.path else "all_kernels"
            )
            links.append(
                self.file(
                    "kernel",
                    path,
                    aggregate if path.startswith("tensorflow/core") else None,
                    f" ({devices})",
                )
            )
        if not op.kernels:
            links.append(Link("kernel", "none", self.codes(["no-kernel"])))
        paths = [
            path
            for f in ("base_api", "python_api")
            if self.subject.tree.read(path := api.api_def_path(op.name, f))
        ]
        shown = ", ".join(path.removeprefix(f"{places.API_DEFS}/") for path in paths)
        links.append(Link("api_def", shown or "none", self.codes(_API_DEF)))
        if op.generated:
            links.append(
                self.rule(
                    "generated wrapper", op.generated, None if op.wrappers else "standard_ops"
                )
            )
        else:
            links.append(
                Link("generated wrapper", "none", self.codes(["generated-wrapper-missing"]))
            )
        for path in op.wrappers:
            is_exported = b"tf_export" in self.subject.read(path) and path != places.USER_OPS_PY
            links.append(
                self.file("Python wrapper", path, "the Python package" if is_exported else None)
            )
        links.append(Link("public names", self.names(op) or "none", self.codes(_PUBLIC)))
        links += [
            self.file("gradient", path, "the Python package" if path.endswith("_grad.py") else None)
            for path in op.gradients
        ]
        for path in op.xla_kernels:
            links.append(
                self.file(
                    "XLA kernel", path, "xla_ops" if path.startswith(places.XLA_KERNELS) else None
                )
            )
            links[-1].broken_by += self.codes(["xla-allowlist"])
        return links + [self.file("test", path) for path in op.tests]

    def names(self, op: Anatomy) -> str:
        keys = {export.key for _, export in public_names.of_op(self.subject, op)}
        return ", ".join(
            sorted({f"tf.{'' if (2, name) in keys else 'compat.v1.'}{name}" for _, name in keys})
        )


def chain(subject: Subject, op: Anatomy, findings: Iterable[Finding]) -> list[Link]:
    try:
        return _Drawing(subject, findings).chain(op)
    except (Unreadable, Misfit):
        return [Link("definition", op.path, []), Link("the rest", "cannot be read", ["syntax"])]
