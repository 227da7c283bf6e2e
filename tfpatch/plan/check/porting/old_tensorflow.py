"""Finds what a user's module takes over from another major version of TensorFlow's Python API."""

import ast
import re
from collections.abc import Iterator, Sequence

from tfpatch.ground.text import syntax
from tfpatch.model.layout import places, python_code, versions
from tfpatch.model.layout.python_code import Module
from tfpatch.model.ops import roles
from tfpatch.plan.check import public_names
from tfpatch.plan.findings import Finding
from tfpatch.plan.subject import Subject

_KEEP_DIMENSIONS = {"disable_v2_behavior", "disable_v2_tensorshape"}
_END_EAGER_EXECUTION = {"disable_v2_behavior", "disable_eager_execution"}
# After one of these, a graph may be the default outside of any `with`.
_MAY_ENTER_A_GRAPH = {"InteractiveSession", "__enter__", "enter_context", "enterContext"}
# Code in a `with` of one of these stays eager. A test's own sessions are only stand-ins then.
_STAYS_EAGER = re.compile(r".*\.(device|name_scope)|self\.(test_|cached_)?session")
_NEEDS_A_GRAPH = re.compile(
    r"tensorflow\.(compat\.v1\.)?(placeholder|gradients|test\.compute_gradient_error)"
)
_DISABLE_EAGER_EXECUTION = (
    "Call `tf.compat.v1.disable_eager_execution()` where the program starts, before any op."
)


def uses(subject: Subject, module: Module, path: str) -> Iterator[Finding]:
    """Find each use of the public API that fails on this release."""
    if not _imports_public_api(module):
        return
    # Such a test's names have a check of their own, which gives errors, once the test parses.
    is_test_of_tensorflow = path.startswith(places.PYTHON) and roles.is_python_test(path)
    if not is_test_of_tensorflow or not syntax.parses(subject.read(path)):
        yield from public_names.used_in(subject, module, path=path)
    if versions.release(subject.tree).major >= 2:
        yield from public_names.v1_only_arguments(subject, module, path=path)
        yield from _uses_of_contrib(module, path)
        yield from _values_of_dimensions(subject, module, path)
        yield from _graph_code_run_eagerly(subject, module, path)


def _imports_public_api(module: Module) -> bool:
    """Whether a module is a user of TensorFlow. TensorFlow's own are written for both versions."""
    return any(re.fullmatch(r"tensorflow(\.compat\.v[12])?", name) for name in module.imports)


def _api_break(path: str, *, line: int, cause: str, fix: str) -> Finding:
    return Finding(code="api-break", file=path, line=line, cause=cause, fix=fix)


def _uses_of_contrib(module: Module, path: str) -> Iterator[Finding]:
    """Find `tf.contrib`, of which the goldens never said anything."""
    for use in module.uses:
        if f"{use.name}.".startswith("tensorflow.contrib."):
            cause = "tf.contrib is not in TensorFlow 2"
            yield _api_break(path, line=use.line, cause=cause, fix="Do without it.")


def _is_switched(subject: Subject, module: Module, switches: set[str]) -> bool:
    """Whether the module calls one of these functions, or another changed one does on import."""
    if any(python_code.last_name(node) in switches for node in module.nodes):
        return True
    call_on_import = re.compile(rf"^[\w.]*\b({'|'.join(switches)})\(".encode(), re.MULTILINE)
    others = filter(roles.is_python, subject.changed)
    return any(call_on_import.search(subject.read(other)) for other in others)


def _values_of_dimensions(subject: Subject, module: Module, path: str) -> Iterator[Finding]:
    """Find each `x.shape[0].value`."""
    dimensions = []
    for node in module.nodes:
        match node:
            case ast.Attribute(attr="value", value=ast.Subscript() as dimension):
                if ast.unparse(dimension.value).endswith((".shape", ".get_shape()")):
                    dimensions.append(dimension)
    if not dimensions or _is_switched(subject, module, _KEEP_DIMENSIONS):
        return
    for dimension in dimensions:
        yield _api_break(
            path,
            line=dimension.lineno,
            cause="in TensorFlow 2, a dimension is a plain number, and has no .value",
            fix=f"Write `tf.compat.dimension_value({ast.unparse(dimension)})`.",
        )


def _graph_code_run_eagerly(subject: Subject, module: Module, path: str) -> Iterator[Finding]:
    """Find the first place in each program or test case that needs a graph, and has none."""
    if _is_switched(subject, module, _END_EAGER_EXECUTION | _MAY_ENTER_A_GRAPH):
        return
    for body in _eager_bodies(module):
        nodes = _eager_nodes(body)
        causes = {}
        for use in module.uses:
            if use.call in nodes and _NEEDS_A_GRAPH.fullmatch(use.name):
                causes[use.line] = f"{use.name.rpartition('.')[2]} needs a graph"
        for name in _eager_tensors_in_sessions(nodes):
            causes[name.lineno] = f"the session needs {name.id} in a graph"
        if causes:
            line = min(causes)
            cause = f"{causes[line]}, and TensorFlow 2 runs this code eagerly"
            yield _api_break(path, line=line, cause=cause, fix=_DISABLE_EAGER_EXECUTION)


def _eager_bodies(module: Module) -> Iterator[Sequence[ast.stmt]]:
    """Yield the code that no caller can have put into a graph: the top level, and plain cases."""
    yield module.statements
    for test_class in module.statements:
        if not isinstance(test_class, ast.ClassDef) or test_class.decorator_list:
            continue
        # A base class of the author's own may enter a graph for each case.
        if [python_code.last_name(base) for base in test_class.bases] != ["TestCase"]:
            continue
        for method in test_class.body:
            if not isinstance(method, ast.FunctionDef) or method.decorator_list:
                continue
            if method.name.startswith("test"):
                yield method.body


def _eager_nodes(body: Sequence[ast.stmt]) -> set[ast.AST]:
    """Return the nodes of a body, but for those inside a block that may have a graph."""
    nodes: list[ast.AST] = list(body)
    for node in nodes:  # which grows
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda):
            continue
        if isinstance(node, ast.With) and not all(map(_stays_eager, node.items)):
            continue
        nodes += ast.iter_child_nodes(node)
    return set(nodes)


def _stays_eager(item: ast.withitem) -> bool:
    call = item.context_expr
    if not isinstance(call, ast.Call) or any(keyword.arg == "graph" for keyword in call.keywords):
        return False
    return bool(_STAYS_EAGER.fullmatch(ast.unparse(call.func)))


def _eager_tensors_in_sessions(eager_nodes: set[ast.AST]) -> Iterator[ast.Name]:
    """Yield each `x` of a `session.run(x)` whose value a call gave before the session began."""
    results = set()
    for node in eager_nodes:
        match node:
            case ast.Assign(targets=[ast.Name(name)], value=ast.Call()):
                results.add(name)

    for block in eager_nodes:
        if not isinstance(block, ast.With) or not _opens_default_session(block):
            continue
        inner_nodes = syntax.walk(block)
        assigned = set()
        for node in inner_nodes:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                assigned.add(node.id)
        for node in inner_nodes:
            match node:
                case ast.Call(ast.Attribute(attr="run"), args=[ast.Name() as fetch, *_]):
                    if fetch.id in results - assigned:
                        yield fetch


def _opens_default_session(block: ast.With) -> bool:
    """Whether a `with` opens a session on no graph of the author's."""
    call = block.items[0].context_expr
    if not isinstance(call, ast.Call) or python_code.last_name(call.func) != "Session":
        return False
    return len(call.args) < 2 and not any(keyword.arg == "graph" for keyword in call.keywords)
