"""An op's Python: its calls of generated functions, and whether its modules get into the package."""

import ast
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from tfpatch.ground.system.errors import did_you_mean
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.ground.text.textproto import Message
from tfpatch.model.layout import api, cpp, places
from tfpatch.model.layout.api import Signature
from tfpatch.model.layout.cpp import OpDefinition
from tfpatch.model.layout.packages import Rule, stem
from tfpatch.model.layout.python_code import Use
from tfpatch.model.ops.anatomy import Anatomy
from tfpatch.plan.check import api_defs
from tfpatch.plan.check.findings import ERROR, WARNING, Finding, line_of
from tfpatch.plan.check.subject import Subject

_GENERATED = re.compile(r"(tensorflow\.python\.(?:\w+\.)*gen_\w+)(?:\.(\w+|\*))?.*")
_USER_OPS = places.module_name(places.USER_OPS_PY)
_ROOTS = [
    Label("", places.PYTHON, name) for name in ("no_contrib", "modules_with_exports", "python")
]


def _library(subject: Subject, label: Label) -> Rule | None:
    rule = subject.packages.rule(label)
    if rule and rule.kind == "alias" and rule.deps:
        return subject.packages.rule(rule.deps[0])
    return rule or subject.packages.rules(places.OPS).get(label.name)


def _libraries(subject: Subject, rule: Rule) -> list[Rule | None]:
    default = Label("", "tensorflow/core", f"{rule.label.name.removesuffix('_gen')}_op_lib")
    return [_library(subject, label) for label in rule.deps or [default]]


def _functions(subject: Subject, rule: Rule) -> dict[str, OpDefinition] | None:
    """By their names in a generated module. None where source does not tell."""
    ops: dict[str, OpDefinition] = {}
    for library in _libraries(subject, rule):
        if not library or (library.call.name and not list(library.file_items("srcs"))):
            return None
        folder = f"{library.label.package}/"
        paths = subject.index.files([places.USER_OPS, places.OPS], ".cc")
        if not (
            own := [
                p
                for p in paths
                if p.startswith(folder) and library.holds(p.removeprefix(folder), "srcs")
            ]
        ):
            return None
        for path in own:
            ops |= cpp.op_definitions(subject.read(path))
    return {api.snake_case(name).strip("_"): op for name, op in ops.items()} or None


def generated_calls(subject: Subject, path: str) -> Iterator[Finding]:
    module = subject.module(path)
    known: dict[str, dict[str, OpDefinition] | None] = {}
    for use in (*(Use(name, line, None) for name, line in module.imports.items()), *module.uses):
        generated, function = _generated_function(subject, use.name)
        if generated and generated not in known:
            rules = subject.owners.of_module(generated)
            known[generated] = (
                _functions(subject, rules[0]) if rules and rules[0].is_generated_wrapper else None
            )
            if not rules:
                yield from _unknown_module(subject, path, use.line, generated)
        functions = known.get(generated)
        if (
            not functions
            or function in ("", "*")
            or function.startswith("_")
            or not function.islower()
        ):
            continue
        if op := functions.get(function.removesuffix("_eager_fallback").strip("_")):
            if use.call and function.strip("_") in functions:
                yield from _arguments(subject, path, use.call, op, function)
        elif not _comes_with(subject, generated, function):
            hint = did_you_mean(function, functions)
            meant = next((op.name for name, op in functions.items() if repr(name) in hint), "")
            cause = f"{generated.rpartition('.')[2]} has no function {function}{hint}"
            yield Finding(
                "unknown-function",
                path,
                use.line,
                cause,
                "Use the op's name in snake_case.",
                about=meant,
            )


def _comes_with(subject: Subject, generated: str, function: str) -> bool:
    """Whether it may be an op of a library that the wrapped one depends on."""
    libraries = _libraries(subject, subject.owners.of_module(generated)[0])
    has_more = any(
        dep.name.endswith("_op_lib") for library in filter(None, libraries) for dep in library.deps
    )
    return has_more and function in map(api.snake_case, subject.index.op_names)


def _generated_function(subject: Subject, name: str) -> tuple[str, str]:
    if name.startswith(f"{_USER_OPS}."):  # it passes the generated functions on
        function, user_ops = (
            name.split(".")[_USER_OPS.count(".") + 1],
            subject.module(places.USER_OPS_PY),
        )
        source = next((other for other in user_ops.imports if other.endswith("gen_user_ops.*")), "")
        is_own = re.search(
            rb"^(def |class )?%s\b" % re.escape(function.encode()),
            subject.read(places.USER_OPS_PY),
            re.M,
        )
        return ("", "") if is_own else (source.removesuffix(".*"), function)
    match = _GENERATED.fullmatch(name)
    return (match[1], match[2] or "") if match else ("", "")


def _unknown_module(subject: Subject, path: str, line: int, module: str) -> Iterator[Finding]:
    file = module.replace(".", "/") + ".py"
    package = subject.packages.label_of(file).package
    build = subject.read(subject.packages.build_path(package) or "")
    if not subject.tree.read(file) and posixpath.basename(file).encode() not in build:
        rules = (
            rule for rule in subject.packages.rules(package).values() if rule.is_generated_wrapper
        )
        others = [places.generated_module(rule).rpartition(".")[2] for rule in rules]
        cause = f"no rule generates {module}{did_you_mean(stem(file), others)}"
        yield Finding(
            "unknown-module",
            path,
            line,
            cause,
            f"Mend the name, or add a rule named {stem(file)[4:]}_gen.",
        )


def _arguments(
    subject: Subject, path: str, call: ast.Call, op: OpDefinition, function: str
) -> Iterator[Finding]:
    signature = api.op_signature(op, definitions_of(subject, op.name))
    if signature and (problem := _mismatch(call, signature)):
        required = len(signature.arguments) - len(signature.defaults)
        shown = [name + "=..." * (at >= required) for at, name in enumerate(signature.arguments)]
        fix = f"It takes ({', '.join(shown)})."
        yield Finding(
            "wrong-arguments", path, call.lineno, f"{function} {problem}", fix, about=op.name
        )


def definitions_of(subject: Subject, op: str) -> list[Message]:
    misnamed = (
        path for path in subject.index.misnamed_api_defs if f'"{op}"'.encode() in subject.read(path)
    )
    paths = dict.fromkeys((api.api_def_path(op), api.api_def_path(op, "python_api"), *misnamed))
    return [
        m for path in paths for m in api_defs.read(subject, path) if m.value("graph_op_name") == op
    ]


def _mismatch(call: ast.Call, signature: Signature) -> str | None:
    names, keywords = signature.arguments, [keyword.arg or "" for keyword in call.keywords]
    if "" in keywords or any(isinstance(argument, ast.Starred) for argument in call.args):
        return None
    if len(call.args) > len(names):
        return "is given too many arguments"
    for keyword in keywords:
        if keyword not in names[len(call.args) :]:
            return (
                f"is given {keyword} twice"
                if keyword in names
                else f"has no {keyword}{did_you_mean(keyword, names)}"
            )
    missing = [
        name
        for name in names[len(call.args) : len(names) - len(signature.defaults)]
        if name not in keywords
    ]
    return f"is called without {', '.join(missing)}" if missing else None


def test_runs(subject: Subject, path: str) -> Iterator[Finding]:
    rule = subject.packages.test_of(path)
    is_main = not rule or rule.call.string("main") in (None, subject.packages.label_of(path).name)
    if is_main and not subject.module(path).runs_its_tests:
        cause = "it never calls main(), so Bazel prints PASSED although no case ran"
        fix = 'End it with `if __name__ == "__main__":` and `test.main()`.'
        yield Finding(
            "test-never-runs", path, subject.read(path).rstrip().count(b"\n") + 1, cause, fix
        )


def in_package(subject: Subject, op: Anatomy) -> Iterator[Finding]:
    if (
        op.library
        and op.path.startswith(places.OPS)
        and not op.generated
        and subject.is_new(op.path)
    ):
        cause = f"no rule generates the Python of {op.library.label}, so there is no tf.raw_ops.{op.name}"
        fix = f"Add a rule like {places.model_generated_wrapper(subject.packages).label}."
        yield Finding(
            "generated-wrapper-missing",
            op.path,
            op.definition.line,
            cause,
            fix,
            ERROR if op.wrappers else WARNING,
        )
    elif op.generated and not op.wrappers and subject.is_new(op.path):
        yield from _linked(subject, op.generated, places.STANDARD_OPS_PY)
    for path in op.wrappers:
        if api.python_exports(subject.read(path)) if subject.module(path) else ():
            yield from _module(
                subject, path, places.STANDARD_OPS_PY, needs_import=not subject.parses_for_names
            )
            rule = subject.packages.compiler_of(path)
            if (
                op.generated
                and rule
                and path in subject.changed
                and not subject.reaches([rule.label], [op.generated.label])
            ):
                # Many older modules count on another one to bring a generated module into the package.
                is_certain = subject.is_new(path) or subject.is_new(op.path)
                yield replace(
                    _unlinked(op.generated, rule), severity=ERROR if is_certain else WARNING
                )
    for path in op.gradients:  # in any other module, a gradient comes with the code that needs it
        if path.endswith("_grad.py") or (
            subject.is_new(path) and b"tf_export" not in subject.read(path)
        ):
            for finding in _module(subject, path, places.GRADIENTS_PY, needs_import=True):
                # Upstream leaves out the gradients of some experimental ops.
                is_meant = finding.file not in subject.changed and subject.is_released(op.name)
                yield replace(finding, severity=WARNING) if is_meant else finding


def _unlinked(rule: Rule, aggregate: Rule) -> Finding:
    cause = (
        f"{aggregate.label} does not reach {rule.label}, so its module is left out of the package"
    )
    fix = f'Add "{rule.label.written_in(aggregate.label.package)}" to the deps of {aggregate.label.name}.'
    return Finding(
        "module-not-linked", aggregate.build_path, aggregate.call.node.lineno, cause, fix
    )


def _linked(subject: Subject, rule: Rule, importer: str) -> Iterator[Finding]:
    aggregate = places.compiler_of(subject.packages, importer)
    user_ops = places.compiler_of(subject.packages, places.USER_OPS_PY)
    if rule.label not in aggregate.deps and not subject.reaches(
        [aggregate.label, user_ops.label, *_ROOTS], [rule.label], places.PYTHON
    ):
        yield _unlinked(rule, aggregate)


def _module(subject: Subject, path: str, importer: str, needs_import: bool) -> Iterator[Finding]:
    if path == places.USER_OPS_PY:
        return
    if rule := subject.packages.compiler_of(path):
        yield from _linked(subject, rule, importer)
    parent, _, name = places.module_name(path).rpartition(".")
    imports = re.compile(
        rf"^\s*(from {parent} import {name}\b|(from|import) {parent}\.{name}\b)".encode(), re.M
    ).search
    if needs_import and not imports(subject.read(importer)):
        # From 2.16 on nothing imports standard_ops.py, so what only that imports is never registered.
        is_dead = (
            b"standard_ops" not in subject.read(f"{places.PYTHON}/modules_with_exports.py")
            and subject.parses_for_names
        )
        others = subject.index.holding(() if subject.is_new(path) else [places.PYTHON], ".py", name)
        if not any(
            imports(subject.read(p)) and not (is_dead and p == places.STANDARD_OPS_PY)
            for p in others
        ):
            is_gradient = importer == places.GRADIENTS_PY
            effect = "its gradient is not registered" if is_gradient else "it exports nothing"
            line = line_of(
                subject.read(importer), "import manip_grad" if is_gradient else "manip_ops import"
            )
            cause, fix = f"nothing imports {name}, so {effect}", f"Import {parent}.{name} here."
            yield Finding("module-not-imported", importer, line, cause, fix)


def gradient_exclusions(subject: Subject, op: Anatomy) -> Iterator[Finding]:
    path = places.GRADIENT_EXCLUSIONS
    data = subject.read(path)
    tables = dict(
        zip(
            ("inputs", "outputs"),
            re.split(rb"OpGradientUnusedOutputIndices", data, maxsplit=1),
            strict=False,
        )
    )
    for gradient in op.gradients if len(tables) == 2 else ():
        if (
            not (function := subject.module(gradient).gradients.get(op.name))
            or not function.args.args
        ):
            continue
        uses = [
            n
            for n in ast.walk(function)
            if isinstance(n, ast.Name) and n.id == function.args.args[0].arg
        ]
        reads = [
            n.attr for n in ast.walk(function) if isinstance(n, ast.Attribute) and n.value in uses
        ]
        for side, table in tables.items():
            if side in reads and f'{{"{op.name}"}}'.encode() in table:
                cause = f"the gradient of {op.name} reads op.{side}, which {posixpath.basename(path)} lists as unused"
                yield Finding(
                    "gradient-exclusions",
                    gradient,
                    function.lineno,
                    cause,
                    "Remove that entry.",
                    WARNING,
                )
            elif (
                side not in reads
                and len(reads) == len(uses)
                and f'{{"{op.name}"'.encode() not in table
            ):
                cause = f"the gradient of {op.name} reads no op.{side}, and {posixpath.basename(path)} does not say so"
                fix = f'State unused_{side} = "all" in the manifest, or add {{"{op.name}"}} there.'
                yield Finding("gradient-exclusions", gradient, function.lineno, cause, fix, WARNING)
