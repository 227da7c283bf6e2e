"""One check names each edit that a module of Python 2 and TensorFlow 1 needs."""

import pytest

GOLDEN = "tensorflow/tools/api/golden/v{}/tensorflow.pbtxt"
OP = """\
REGISTER_OP("Mine").SetShapeFn(F);
REGISTER_KERNEL_BUILDER(Name("Mine").Device(DEVICE_CPU), K);
"""
OLD_TEST = """\
import os
import tensorflow as tf
mine = tf.load_op_library(
    os.path.join(os.path.dirname(__file__), "mine.so")
)
x = tf.constant(1)
print x
for row in xrange(x.shape[0].value):
    tf.reduce_sum(x, keep_dims=True)
tf.gone(tf.placeholder())
"""


def golden(**arguments_by_name):
    text = "tf_module {\n"
    for name, arguments in arguments_by_name.items():
        argspec = f"args={arguments}, varargs=None, keywords=None, defaults=None"
        text += f'  member_method {{\n    name: "{name}"\n    argspec: "{argspec}"\n  }}\n'
    return text + "}\n"


def findings_in(project, tmp_path, code):
    both = {"constant": [], "load_op_library": []}
    switches = {"enable_v2_behavior": [], "disable_eager_execution": []}
    v1 = golden(**both, **switches, placeholder=[], reduce_sum=["keep_dims"])
    v2 = golden(**both, reduce_sum=["keepdims"], only_new=[])
    project.commit({GOLDEN.format(1): v1, GOLDEN.format(2): v2})

    folder = project.at(tmp_path / "mine", is_tree=False)
    folder.write("mine.cc", OP)
    folder.write("mine_test.py", code)
    folder.run("adopt", folder.root)
    return project.run("check", folder.root, "--json", status=(0, 1)).json["findings"]


def test_every_edit_is_named_at_the_authors_own_line(project, tmp_path):
    findings = findings_in(project, tmp_path, OLD_TEST)
    assert sorted((each["source_line"], each["code"], each["fix"][:32]) for each in findings) == [
        (7, "syntax", "Write `print(x)`."),
        (8, "api-break", "Write `tf.compat.dimension_value"),
        (8, "python-2", "Write `range`."),
        (9, "v1-only-name", "Write tf.compat.v1.reduce_sum."),
        (10, "api-break", "Call `tf.compat.v1.disable_eager"),
        (10, "not-exported", "Use the name that tf_export give"),
        (10, "v1-only-name", "Write tf.compat.v1.placeholder."),
    ]
    assert [each["source_line"] for each in findings if each["severity"] == "error"] == [7]


@pytest.mark.parametrize(
    "code",
    [
        "tf.compat.v1.disable_eager_execution()\ntf.compat.v1.placeholder()",
        "def in_any_graph():\n  tf.compat.v1.placeholder()",
        "try:\n  tf.gone\nexcept AttributeError:\n  pass",
        "if tf.__version__ < '2':\n  tf.placeholder(xrange(1))",
        "from six.moves import xrange\nxrange(1)",
        "tf.compat.v2.enable_v2_behavior()\ntf.compat.v1.reduce_sum(keep_dims=True)",
    ],
)
def test_code_that_may_run_raises_no_alarm(project, tmp_path, code):
    assert not findings_in(project, tmp_path, f"import tensorflow as tf\n{code}\n")


def test_a_name_of_version_2_gets_a_spelling_for_version_1(make_project, tmp_path):
    code = "import tensorflow as tf\ntf.only_new()\n"
    (finding,) = findings_in(make_project("1.15"), tmp_path, code)
    assert finding["fix"] == "Write tf.compat.v2.only_new."


@pytest.mark.parametrize(("ignore", "codes"), [("[]", ["syntax"]), ("['syntax']", [])])
def test_a_set_that_ignores_syntax_may_have_python_2(project, ignore, codes):
    folder = project.write_set("old", f"ignore = {ignore}\n", {"tools/old.py": "print 1\n"})
    findings = project.run("check", folder, "--json").json["findings"]
    assert [finding["code"] for finding in findings] == codes
