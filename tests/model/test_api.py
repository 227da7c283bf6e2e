"""What tfpatch reads from source, against what TensorFlow's own generator did."""

import json
import subprocess

import pytest

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import textproto
from tfpatch.model.layout import api, cpp

FUNCTIONS_OF_OPS = """
import json, tensorflow as tf
from tensorflow.python.util import tf_decorator
ops = {name: tf_decorator.unwrap(op)[1].__name__ for name, op in vars(tf.raw_ops).items() if name[0].isupper()}
print(json.dumps(ops))
"""


def test_snake_case_agrees_with_every_op_of_the_wheel(wheel_python):
    functions = json.loads(subprocess.check_output([wheel_python, "-c", FUNCTIONS_OF_OPS]))
    assert len(functions) > 1000
    # The generator puts an underscore before the names of Python's builtins.
    assert {op: api.snake_case(op) for op in functions} == {
        op: name.lstrip("_") for op, name in functions.items()
    }


def test_the_signature_of_an_op():
    source = rb"""
        // REGISTER_OP("Commented")
        REGISTER_OP("Foo") /* ( */
            .Input("in: N * T").Input("b: " "int32")
            .Attr("T: {float, double} = DT_FLOAT").Attr("N: int >= 1").Attr("rate: float = 1.0")
            .Attr("mode: {'a', 'b=c'} = \"a\"").Attr("needed: bool").Attr("dims: list(int) >= 0 = [1, 2]")
            .Attr("out: type = DT_HALF").Attr("shape: shape = { unknown_rank: true }")
            .SetShapeFn([](Context* c) { return c->Say(R"x(")x"); });
    """
    ((name, op),) = cpp.op_definitions(source).items()
    raw, _, public, _ = api.op_exports(op, [])
    assert (name, raw.name, public.name) == ("Foo", "raw_ops.Foo", "foo")
    assert raw.signature == api.Signature(
        ("in_", "b", "needed", "rate", "mode", "dims", "out", "shape", "name"),
        ("1", "a", "[1, 2]", "<dtype: 'float16'>", "None", "None"),
    )


def test_a_signature_that_a_macro_completes_is_not_guessed():
    op = cpp.op_definitions(b'REGISTER_OP("Foo").Input("x: float").Attr(PaddingAttr());')["Foo"]
    assert api.op_exports(op, [])[0].signature is None


def test_api_defs_are_read_with_their_blocks():
    text = 'op { # }\n summary: <<END\n} "x\nEND\n arg_order: ["a", "b"] in_arg { name: "p" "q" } }'
    (op,) = textproto.parse(text).messages("op")
    assert (op.values("arg_order"), op.messages("in_arg")[0].value("name")) == (["a", "b"], "pq")
    with pytest.raises(Misfit, match="line 2"):
        textproto.parse("op {\n}}")
