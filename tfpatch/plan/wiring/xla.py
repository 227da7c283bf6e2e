"""[[xla_kernel]] entries."""

import re
from collections.abc import Sequence
from functools import partial

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import plain_text
from tfpatch.model.layout import api, cpp, places
from tfpatch.model.layout.packages import within
from tfpatch.model.sets.model import XlaKernel
from tfpatch.model.tree.view import walk
from tfpatch.plan.draft import Draft
from tfpatch.plan.wiring import deps, native, parts, tests

_ALLOWLIST = re.compile(
    rb"GetKnownXLA(?:White|Allow)listOp\(\)\s*\{.*?result\s*\{(.*?)\};", re.DOTALL
)
_DEFINITION_FOLDERS = (
    places.OPS,
    places.USER_OPS,
    "tensorflow/compiler/tf2xla/ops",
    "tensorflow/core/tpu/ops",
)


def wire(draft: Draft, kernel: XlaKernel, own_paths: Sequence[str]) -> None:
    sources = kernel.kernels or _own_sources(draft, kernel.op, own_paths)
    test_files = kernel.tests
    if test_files is None:
        test_files = parts.named_after(kernel.op, own_paths, "tensorflow", r"_xla_test\.py")
    for path in (*sources, *test_files):
        draft.require(path)
    if not _is_registered(draft, kernel.op):
        raise Misfit(
            f"nothing registers the op {kernel.op}; add an [[op]], or name its set in `requires`"
        )
    aggregate = places.all_xla_kernels(draft.packages)
    if "srcs" in aggregate.call.attributes:
        package = aggregate.label.package
        loose = [
            p
            for p in sources
            if draft.packages.label_of(p).package == package and not draft.packages.compiler_of(p)
        ]
        draft.add_items(aggregate, "srcs", [within(package, path) for path in loose])
    # Where xla_ops has no sources it is not `alwayslink`, so each kernel needs a rule of its own.
    deps.depend(draft, aggregate, native.place_sources(draft, sources))
    deps.complete(draft, sources, kernel.deps, "kernels")
    if _ALLOWLIST.search(draft.read(places.XLA_ALLOWLIST)):
        draft.edit(places.XLA_ALLOWLIST, f"allow {kernel.op}", partial(_allow, op=kernel.op))
    elif re.search(rb"XLA(White|Allow)list", draft.read(places.XLA_ALLOWLIST)):
        raise places.unknown_layout(f"list in GetKnownXLAAllowlistOp of {places.XLA_ALLOWLIST}")
    for path in test_files:
        tests.wire_test(draft, path, sources, kernel.deps, {"xla_enabled": True})


def _own_sources(draft: Draft, op: str, own_paths: Sequence[str]) -> tuple[str, ...]:
    candidates = [
        p for p in own_paths if p.startswith(places.XLA_KERNELS) and not p.endswith("_test.cc")
    ]
    found = parts.named_after(op, candidates, places.XLA_KERNELS, parts.KERNEL_ENDING)
    found = found or tuple(path for path in candidates if cpp.mentions(draft.read(path), op))
    if not found:
        expected = f"files/{places.XLA_KERNELS}/{api.snake_case(op)}_op.cc"
        raise Misfit(
            f"the set has no XLA kernel for {op}; add {expected}, or name the file with `kernels`"
        )
    return found


def _is_registered(draft: Draft, op: str) -> bool:
    if draft.tree.read(api.api_def_path(op)) or any(own.name == op for own in draft.set.ops):
        return True
    paths = (path for folder in _DEFINITION_FOLDERS for path in walk(draft.tree, folder))
    return any(path.endswith(".cc") and cpp.mentions(draft.read(path), op) for path in paths)


def _allow(data: bytes, op: str) -> bytes:
    """Upstream's test wants each op with an XLA kernel in this list or in the table beside it."""
    if cpp.mentions(data, op):
        return data
    block = _ALLOWLIST.search(data)
    assert block
    names = list(re.compile(rb'"(\w+)"').finditer(data, *block.span(1)))
    later = [name for name in names if name[1].decode() > op]
    anchor = (later or names[-1:])[0].start()
    column = anchor - plain_text.line_start(data, anchor)
    return plain_text.splice(data, anchor, anchor, f'"{op}",\n{" " * column}')
