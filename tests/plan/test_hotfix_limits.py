"""What source shows of a change as a hotfix: who else may call it, and what would bypass it."""

import pytest

from tfpatch.ground.system.files import File
from tfpatch.model.tree.view import EmptyTree, Overlay
from tfpatch.plan.run import on_tree
from tfpatch.plan.run.description import Swap
from tfpatch.plan.run.reasons import Cause
from tfpatch.plan.swap import hotfix_limits

KERNELS = "tensorflow/core/kernels"
SOURCE = f"{KERNELS}/spin_op.cc"
HEADER = f"{KERNELS}/spin.h"
OTHER = f"{KERNELS}/twirl_op.cc"
INCLUDE = f'#include "{HEADER}"\n'
REGISTRATION = 'REGISTER_KERNEL_BUILDER(Name("Spin").Device(DEVICE_CPU), SpinOp);\n'
PROTOTYPE = "int Turns();\n"
FUNCTION = "int Turns() { return OLD; }\n"


def limits_of(files, *, wheel_ops=("Spin",)):
    """Judge the change that puts NEW for OLD. Only SOURCE and a changed HEADER are rebuilt."""
    before = {path: File(text.encode()) for path, text in files.items()}
    after = {}
    for path, text in files.items():
        if "OLD" in text:
            after[path] = File(text.replace("OLD", "NEW").encode())
    base = Overlay(EmptyTree(), before)
    planned = on_tree.plan(base=base, tree=Overlay(base, after), paths=after)

    includers = {HEADER: [SOURCE]} if HEADER in after else {}
    swap = Swap(
        changed=tuple(after), sources=(SOURCE,), headers=tuple(includers), includers=includers
    )
    return hotfix_limits.of(planned, swap, wheel_ops=wheel_ops)


def test_a_helper_is_refused():
    assert limits_of({SOURCE: FUNCTION}).refusals[SOURCE].cause is Cause.IS_HELPER


@pytest.mark.parametrize(
    ("header", "definition"),
    [
        (PROTOTYPE, FUNCTION),
        (PROTOTYPE, "static int Inner() { return OLD; }\nint Turns() { return Inner(); }\n"),
        (PROTOTYPE, "const int kMost = OLD;\nint Turns() { return kMost; }\n"),
        (PROTOTYPE, "#define DEFINE(T) T Turns() { \\\n return OLD; }\nDEFINE(int)\n"),
        (PROTOTYPE, "#if OLD\nint Turns() { return 1; }\n#endif\n"),
        ("struct Turns { int Count(); };\n", "int Turns::Count() { return OLD; }\n"),
        ("template <class T> struct Turns;\n", "template <> struct Turns<int> { int a = OLD; };\n"),
    ],
)
def test_what_a_shared_header_declares_is_refused(header, definition):
    files = {HEADER: header, SOURCE: INCLUDE + definition + REGISTRATION, OTHER: INCLUDE}
    reason = limits_of(files).refusals[SOURCE]
    assert (reason.name, reason.path) == ("Turns", OTHER)


def test_a_caller_with_a_prototype_of_its_own_is_found():
    assert limits_of({SOURCE: FUNCTION + REGISTRATION, OTHER: PROTOTYPE}).refusals


def test_a_changed_header_is_followed_into_what_its_includer_exports():
    files = {
        HEADER: "inline int Inner() { return OLD; }\n",
        SOURCE: INCLUDE + "int Turns() { return Inner(); }\n" + REGISTRATION,
        OTHER: PROTOTYPE,
    }
    assert limits_of(files).refusals[SOURCE].name == "Turns"


@pytest.mark.parametrize(
    "files",
    [
        {SOURCE: FUNCTION, OTHER: "int Turns() { return 2; }\n"},
        {SOURCE: f"namespace {{\n{FUNCTION}}}\n", OTHER: PROTOTYPE},
        {SOURCE: INCLUDE + FUNCTION, HEADER: PROTOTYPE, f"{KERNELS}/spin_test.cc": INCLUDE},
        {SOURCE: INCLUDE + FUNCTION, HEADER: "int Unchanged();\n", OTHER: INCLUDE},
    ],
)
def test_what_nothing_else_can_call_is_carried(files):
    assert not limits_of({**files, SOURCE: files[SOURCE] + REGISTRATION}).refusals


def test_onednn_is_known_by_its_ops_and_by_its_includes():
    files = {SOURCE: FUNCTION + REGISTRATION}
    assert not limits_of(files, wheel_ops=("Spin", "_MklSpinFaster")).bypassed_by_onednn
    assert limits_of(files, wheel_ops=("Spin", "_MklNativeSpin")).bypassed_by_onednn == ("Spin",)

    onednn_kernel = f"{KERNELS}/mkl/mkl_twirl_op.cc"
    files = {HEADER: FUNCTION, SOURCE: INCLUDE + REGISTRATION, onednn_kernel: INCLUDE}
    assert limits_of(files).bypassed_by_onednn == (onednn_kernel,)
