"""What `adopt --op --for` takes because the target lacks it, or has too old a version of it."""

import pytest

from tfpatch.model.layout import api, places

DEFINITIONS = "tensorflow/core/ops/store_ops.cc"
KERNELS = "tensorflow/core/kernels/store_ops.cc"
HEADER = "tensorflow/core/kernels/store_ops.h"
MODULE = "tensorflow/python/ops/store_ops.py"
GRADIENTS = "tensorflow/python/ops/store_grad.py"
TEST = "tensorflow/python/ops/store_ops_test.py"

OLD_MODULE = """\
from tensorflow.python.ops import gen_store_ops
from tensorflow.python.util.tf_export import tf_export


def checked(x):
  return x


@tf_export("store")
def store(x):
  return gen_store_ops.store(checked(x))
"""
NEW_MODULE = OLD_MODULE.replace("gen_store_ops.store(", "gen_store_ops.store_v2(")
CASES = """\
from tensorflow.python.ops import store_ops
from tensorflow.python.platform import test


class StoreTest(test.TestCase):

  def testStore(self):
    self.assertEqual(store_ops.store(1), 1)

  def testChecked(self):
    self.assertEqual(store_ops.checked(1), 1)
"""


def in_namespace(*pieces, include="tensorflow/core/framework/op_kernel.h"):
    return f'#include "{include}"\n\nnamespace tensorflow {{\n' + "\n".join(pieces) + "\n}\n"


def definitions(*ops):
    return in_namespace(*(f'REGISTER_OP("{op}").SetShapeFn(Unknown);' for op in ops))


def kernel(op, implementation="StoreOp"):
    return f'REGISTER_KERNEL_BUILDER(Name("{op}").Device(DEVICE_CPU), {implementation});'


def api_def(op):
    return {api.api_def_path(op): f'op {{\n  graph_op_name: "{op}"\n  visibility: HIDDEN\n}}\n'}


def header(*, version):
    return in_namespace(f"class StoreOp : public OpKernel {{ int version = {version}; }};")


OLD = {
    DEFINITIONS: definitions("Store"),
    HEADER: header(version=1),
    KERNELS: in_namespace(kernel("Store"), include=HEADER),
    MODULE: OLD_MODULE,
    **api_def("Store"),
}
NEW = {
    DEFINITIONS: definitions("Store", "StoreV2"),
    KERNELS: in_namespace(kernel("Store"), kernel("StoreV2"), include=HEADER),
    **api_def("StoreV2"),
}


@pytest.fixture
def upstream(make_project):
    upstream = make_project(name="upstream")
    upstream.commit(OLD)
    return upstream


def backport(upstream, files):
    """Add StoreV2 with these files, and lift it for the commit before. Returns the JSON."""
    upstream.commit(NEW | files)
    return upstream.run("adopt", "--op", "StoreV2", "--for", "HEAD~", "--out", "v2", "--json").json


def lifted(upstream, path):
    return (upstream.root.parent / "v2/files/tensorflow" / path).read_text()


def test_a_kernels_class_that_has_not_changed_is_left_to_the_target(upstream):
    backport(upstream, {})
    assert "class" not in lifted(upstream, "core/kernels/lifted_store_v2_op.cc")


def test_a_kernels_class_that_has_changed_is_copied_under_a_new_name(upstream):
    backport(upstream, {HEADER: header(version=2)})
    text = lifted(upstream, "core/kernels/lifted_store_v2_op.cc")
    assert "class LiftedStoreOp : public OpKernel { int version = 2; };" in text
    assert kernel("StoreV2", "LiftedStoreOp") in text


def test_a_function_that_has_gained_an_argument_is_copied_under_a_new_name(upstream):
    upstream.commit({HEADER: in_namespace("inline int Size(int x) { return x; }")})
    size = "// A sentence.\nSize(1, 2) + shape->Size()"
    new_kernel = f"class NewOp : public OpKernel {{ int size = {size}; }};"
    backport(
        upstream,
        {
            HEADER: in_namespace("inline int Size(int x, int y) { return x * y; }"),
            KERNELS: in_namespace(new_kernel, kernel("StoreV2", "NewOp"), include=HEADER),
        },
    )
    text = lifted(upstream, "core/kernels/lifted_store_v2_op.cc")
    assert "LiftedSize(int x, int y)" in text and "LiftedSize(1, 2) + shape->Size()" in text


def test_a_helper_whose_body_has_changed_is_left_to_the_target_and_named(upstream):
    same = "inline int Rank() { return 1; }"
    upstream.commit({HEADER: in_namespace(same, "inline int Size() { return 1; }")})
    new_kernel = "class NewOp : public OpKernel { int size = Size() + Rank(); };"
    files = {
        HEADER: in_namespace(same, "inline int Size() { return 2; }"),
        KERNELS: in_namespace(new_kernel, kernel("StoreV2", "NewOp"), include=HEADER),
    }
    reason = "the ops will use the target's version of Size, which differs"
    assert {"file": HEADER, "reason": reason} in backport(upstream, files)["left"]


def test_a_kernel_of_a_private_resource_is_appended_to_the_targets_file(upstream):
    old = [
        "class Shelf : public ResourceBase {};",
        "class ReadOp : public OpKernel { Shelf* shelf; };",
        kernel("Store", "ReadOp"),
    ]
    new = ["class MakeOp : public OpKernel { Shelf* shelf; };", kernel("StoreV2", "MakeOp")]
    upstream.commit({KERNELS: in_namespace(*old)})
    report = backport(upstream, {KERNELS: in_namespace(*old, *new)})

    assert [taken["file"] for taken in report["taken"] if taken["appended"]] == [KERNELS]
    patch = (upstream.root.parent / "v2/store_ops.patch").read_text()
    assert all(f"+{piece}\n" in patch for piece in new)
    assert "+class Shelf" not in patch


def test_a_newer_caller_stands_beside_the_targets_own_and_keeps_its_cases(upstream):
    backport(upstream, {MODULE: NEW_MODULE, TEST: CASES})
    module = lifted(upstream, "python/ops/lifted_store_v2_op.py")
    assert "gen_lifted_store_v2_op.store_v2(checked(x))" in module
    assert "from tensorflow.python.ops.store_ops import checked" in module
    assert "tf_export" not in module

    test = lifted(upstream, "python/ops/lifted_store_v2_op_test.py")
    assert "lifted_store_v2_op.store(1)" in test
    assert "testChecked" not in test


def test_a_new_caller_is_a_wrapper_and_stays_public(upstream):
    wrapper = '\n\n@tf_export("hoard")\ndef hoard(x):\n  return gen_store_ops.store_v2(x)\n'
    backport(upstream, {MODULE: OLD_MODULE + wrapper})
    module = lifted(upstream, "python/ops/lifted_store_v2_op.py")
    assert '@tf_export("hoard")' in module
    assert "def store" not in module


def test_a_new_op_that_the_gradient_calls_comes_along(upstream):
    gradient = (
        "from tensorflow.python.framework import ops\n"
        "from tensorflow.python.ops import gen_store_ops\n\n\n"
        '@ops.RegisterGradient("StoreV2")\n'
        "def _Grad(op, grad):\n"
        "  return gen_store_ops.unstore(gen_store_ops.store(grad))\n"
    )
    files = {DEFINITIONS: definitions("Store", "StoreV2", "Unstore"), GRADIENTS: gradient}
    report = backport(upstream, files | api_def("Unstore"))
    assert report["ops"] == ["StoreV2", "Unstore"]
    assert report["companions"] == ["Unstore"]


def test_a_new_op_behind_a_function_that_a_case_calls_comes_along(upstream):
    fetch = "\n\ndef fetch(x):\n  return gen_store_ops.unstore(x)\n"
    files = {
        DEFINITIONS: definitions("Store", "StoreV2", "Unstore"),
        MODULE: NEW_MODULE + fetch,
        TEST: CASES.replace("store_ops.store(1)", "store_ops.fetch(store_ops.store(1))"),
    }
    assert backport(upstream, files | api_def("Unstore"))["companions"] == ["Unstore"]


@pytest.mark.parametrize("method", ["ValueOrDie", "value"])
def test_the_value_of_a_status_or_is_spelt_as_the_target_spells_it(upstream, method):
    status_or = "tensorflow/core/platform/statusor.h"
    declarations = "StatusOr<int> Size(int x); optional<int> Limit();"
    upstream.commit(
        {
            status_or: f"template <class T> class StatusOr {{ T {method}(); }};",
            HEADER: in_namespace(declarations, include=status_or),
        }
    )
    new_kernel = "class NewOp : public OpKernel { int x = Size(1).value() + Limit().value(); };"
    source = in_namespace(new_kernel, kernel("StoreV2", "NewOp"), include=HEADER)
    backport(upstream, {KERNELS: source})
    text = lifted(upstream, "core/kernels/lifted_store_v2_op.cc")
    assert f"Size(1).{method}() + Limit().value()" in text


def test_a_proto_that_the_target_lacks_is_taken(upstream):
    proto = "tensorflow/core/protobuf/shelf.proto"
    pieces = ["class NewOp : public OpKernel { Shelf shelf; };", kernel("StoreV2", "NewOp")]
    source = in_namespace(*pieces, include=proto.replace(".proto", ".pb.h"))
    report = backport(upstream, {proto: "message Shelf {}\n", KERNELS: source})
    assert proto in [taken["file"] for taken in report["taken"]]


def test_a_case_that_needs_a_newer_testing_op_is_left_and_named(upstream):
    cases = "from tensorflow.python.framework import test_ops\n" + CASES
    cases += "\n  def testProbe(self):\n    test_ops.probe(store_ops.store(1))\n"
    files = {MODULE: NEW_MODULE, TEST: cases, places.TESTING_OPS: definitions("Probe")}
    report = backport(upstream, files)

    test = lifted(upstream, "python/ops/lifted_store_v2_op_test.py")
    assert "testStore" in test and "test_ops" not in test
    assert any(left["reason"].startswith("StoreTest.testProbe needs") for left in report["left"])


def test_a_new_enum_is_copied_although_its_members_names_are_known(upstream):
    old = "inline int Size(int kSmall);"
    upstream.commit({HEADER: in_namespace(old)})
    new_kernel = "class NewOp : public OpKernel { Fit fit = Fit::kSmall; };"
    backport(
        upstream,
        {
            HEADER: in_namespace(old, "enum Fit { kSmall, kLarge };"),
            KERNELS: in_namespace(new_kernel, kernel("StoreV2", "NewOp"), include=HEADER),
        },
    )
    assert "enum Fit" in lifted(upstream, "core/kernels/lifted_store_v2_op.cc")


def test_a_cpp_test_whose_header_the_target_lacks_is_left_and_named(upstream):
    helpers = "tensorflow/core/kernels/store_testing.h"
    test = KERNELS.replace(".cc", "_test.cc")
    case = in_namespace('TEST(Store, Runs) { Run("StoreV2"); }', include=helpers)
    report = backport(upstream, {helpers: "void Run(const char* op);\n", test: case})
    assert {"file": test, "reason": f"it includes {helpers}, which the target lacks"} in report[
        "left"
    ]
