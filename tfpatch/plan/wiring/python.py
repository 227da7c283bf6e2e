"""Rules and imports for an op's Python: the generated wrapper, the written one, and the gradient."""

import ast
from functools import partial

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import python_edits
from tfpatch.ground.text.starlark.buildifier import Value
from tfpatch.model.layout import api, places
from tfpatch.model.layout.packages import Rule, stem, within
from tfpatch.plan.draft import Draft
from tfpatch.plan.wiring import deps
from tfpatch.plan.wiring.parts import Parts

_UNUSED = "  # pylint: disable=unused-import"


def _generated_wrapper(draft: Draft, parts: Parts) -> Rule | None:
    library = places.compiler_of(draft.packages, parts.definition).label
    rules = draft.packages.rules(places.model_module(draft.packages).label.package).values()
    return next((rule for rule in rules if places.wraps(rule, library)), None)


def wire_generated_wrapper(draft: Draft, parts: Parts) -> None:
    if parts.op.kind == "user" or _generated_wrapper(draft, parts):
        return
    library = places.compiler_of(draft.packages, parts.definition).label
    is_imported = parts.wrapper and f"gen_{stem(parts.definition)}".encode() in draft.read(
        parts.wrapper
    )
    if not draft.is_new(parts.definition) and not (
        is_imported and library.name.endswith("_op_lib")
    ):
        return  # an older library may be wrapped in another package
    model = places.model_generated_wrapper(draft.packages)
    attributes: dict[str, Value] = {"name": library.name.removesuffix("_op_lib") + "_gen"}
    if library.package != "tensorflow/core" or not library.name.endswith(
        "_op_lib"
    ):  # the macro's default
        attributes["deps"] = [str(library)]
    draft.add_rule(model.label.package, places.macro_of(model), attributes)


def wire_wrapper(draft: Draft, parts: Parts) -> None:
    if parts.op.wrapper == "user":
        _append_user_wrapper(draft, parts)
    elif parts.wrapper:
        _add_library(draft, parts.wrapper)
        if draft.is_new(parts.wrapper):
            _import(
                draft, places.STANDARD_OPS_PY, f"from {places.module_name(parts.wrapper)} import *"
            )


def _append_user_wrapper(draft: Draft, parts: Parts) -> None:
    if parts.op.user_wrapper is not None:
        append = partial(python_edits.append_code, code=parts.op.user_wrapper)
        draft.edit(places.USER_OPS_PY, "append the wrapper", append)
    elif api.snake_case(parts.op.name).encode() not in draft.read(places.USER_OPS_PY):
        raise Misfit(
            'it has no Python wrapper; name a file of the set with `user_wrapper`, or say wrapper = "none"'
        )


def wire_gradient(draft: Draft, parts: Parts) -> None:
    if parts.gradient:
        _add_library(draft, parts.gradient)
        if draft.is_new(parts.gradient):
            # Newer releases seldom import standard_ops.py, so a gradient is registered from here.
            _import(
                draft,
                places.GRADIENTS_PY,
                _import_line(places.module_name(parts.gradient)) + _UNUSED,
            )


def wire_raw_ops(draft: Draft, parts: Parts) -> None:
    """`tf.raw_ops` needs the generated module in the package, even where no wrapper uses it."""
    generated = _generated_wrapper(draft, parts) if parts.op.kind == "standard" else None
    if generated and draft.is_new(parts.definition):
        module = places.generated_module(generated)
        own = (*draft.tree.files, *draft.adopted)
        wrappers = [
            p for p in own if p.endswith(".py") and not p.endswith(("_test.py", "_grad.py"))
        ]
        if not any(
            stem(module.replace(".", "/")).encode() in draft.read(path) for path in wrappers
        ):
            _import(draft, places.STANDARD_OPS_PY, _import_line(module))


def _import_line(module: str) -> str:
    parent, _, name = module.rpartition(".")
    return f"from {parent} import {name}"


def _import(draft: Draft, path: str, line: str) -> None:
    draft.edit(path, line.removesuffix(_UNUSED), partial(python_edits.add_import, line=line))
    deps.complete(draft, [path], {}, "")


def _add_library(draft: Draft, path: str) -> None:
    if draft.packages.compiler_of(path):
        return
    model = places.model_module(draft.packages)
    package = draft.packages.label_of(path).package
    attributes: dict[str, Value] = {"name": stem(path), "srcs": [within(package, path)]}
    for key in ("srcs_version", "strict_deps"):
        if isinstance(value := model.call.attributes.get(key), ast.Constant) and isinstance(
            value.value, str | int
        ):
            attributes[key] = value.value
    draft.add_rule(package, places.macro_of(model), attributes)
