"""What tfpatch reads from source, against what TensorFlow's own generator does."""

import json
import subprocess

import pytest

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import textproto
from tfpatch.model.layout import api, attr_defaults, cpp, naming

PRINT_THE_FUNCTION_OF_EACH_OP = """
import json, tensorflow as tf
from tensorflow.python.util import tf_decorator
functions = {}
for name, op in vars(tf.raw_ops).items():
    if name[0].isupper():
        functions[name] = tf_decorator.unwrap(op)[1].__name__
print(json.dumps(functions))
"""


def test_snake_case_agrees_with_every_op_of_the_wheel(wheel_python):
    output = subprocess.check_output([wheel_python, "-c", PRINT_THE_FUNCTION_OF_EACH_OP])
    functions = json.loads(output)
    assert len(functions) > 1000

    # The generator puts an underscore before the names of Python's builtins.
    expected = {op: function.lstrip("_") for op, function in functions.items()}
    assert {op: naming.snake_case(op) for op in functions} == expected


def test_the_signature_of_an_op():
    source = rb"""
        // REGISTER_OP("Commented")
        REGISTER_OP("Foo") /* ( */
            .Input("in: N * T").Input("b: " "int32")
            .Attr("T: {float, double} = DT_FLOAT").Attr("N: int >= 1").Attr("rate: float = 1.0")
            .Attr("mode: {'a', 'b=c'} = \"a\"").Attr("needed: bool")
            .Attr("dims: list(int) >= 0 = [1, 2]")
            .Attr("out: type = DT_HALF").Attr("shape: shape = { unknown_rank: true }")
            .SetShapeFn([](Context* c) { return c->Say(R"x(")x"); });
    """
    definitions = cpp.op_definitions(source)
    assert list(definitions) == ["Foo"]

    exports = api.op_exports(definitions["Foo"], definitions=[])
    assert [export.name for export in exports] == ["raw_ops.Foo", "raw_ops.Foo", "foo", "foo"]
    assert exports[0].signature == api.Signature(
        arguments=("in_", "b", "needed", "rate", "mode", "dims", "out", "shape", "name"),
        defaults=("1", "a", "[1, 2]", "<dtype: 'float16'>", "None", "None"),
    )


def test_a_signature_that_a_macro_completes_is_not_guessed():
    source = b'REGISTER_OP("Foo").Input("x: float").Attr(PaddingAttr());'
    op = cpp.op_definitions(source)["Foo"]
    assert api.op_signature(op, definitions=[]) is None


@pytest.mark.parametrize(
    ("kind", "written", "shown"),
    [
        ("list(type)", "[DT_FLOAT, DT_INT32]", "[tf.float32, tf.int32]"),
        ("float", "0.5f", "0.5"),
        ("float", "-inf", "-inf"),
        ("shape", "{ dim { size: 2 } }", "[2]"),
        ("tensor", "{ dtype: DT_FLOAT }", None),
    ],
)
def test_a_default_is_shown_as_the_goldens_have_it(kind, written, shown):
    assert attr_defaults.as_python(kind, written) == shown


def test_api_defs_are_read_with_their_blocks():
    text = 'op { # }\n summary: <<END\n} "x\nEND\n arg_order: ["a", "b"] in_arg { name: "p" "q" } }'
    (op,) = textproto.parse(text).messages("op")
    assert op.values("arg_order") == ["a", "b"]
    assert op.messages("in_arg")[0].value("name") == "pq"

    with pytest.raises(Misfit, match="line 2"):
        textproto.parse("op {\n}}")
