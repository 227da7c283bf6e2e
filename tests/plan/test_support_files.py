"""What a test of TensorFlow's needs beside the wheel."""

import pytest
from small_changes import tree_of

from tfpatch.model.layout import places
from tfpatch.plan.swap import support_files

FOLDER = "tensorflow/python/kernel_tests"
TEST = f"{FOLDER}/spin_test.py"
XLA_TEST = f"{places.XLA_TESTS}/spin_test.py"
XLA_MACROS = """\
def tf_xla_py_test(name):
    if backend == "gpu":
        args = ["--types=DT_BFLOAT16"]
    elif backend == "cpu":
        args = ["--test_device=" + device, "--types=DT_FLOAT,DT_BOOL"]
"""


def needed(texts):
    def wheel_has(path):
        return path.startswith(places.PYTHON_OPS)

    return set(support_files.files_for(tree_of(texts), TEST, wheel_has=wheel_has))


def test_imports_are_followed_through_the_modules_that_the_wheel_lacks():
    texts = {
        TEST: "import numpy\nfrom tensorflow.python.kernel_tests import base\n",
        f"{FOLDER}/base.py": "from .inner import f\nfrom tensorflow.python.ops import spin\n",
        f"{FOLDER}/inner.py": "import tensorflow.python.kernel_tests.base\n",
        f"{FOLDER}/unused.py": "",
        f"{places.PYTHON_OPS}/spin.py": "from tensorflow.python.kernel_tests import unused\n",
        "tensorflow/__init__.py": "raise SystemExit\n",
    }
    assert needed(texts) == {f"{FOLDER}/base.py", f"{FOLDER}/inner.py"}


def test_data_comes_from_the_rule_and_its_filegroups():
    texts = {
        TEST: "",
        f"{FOLDER}/BUILD": """tf_py_test(
            name = "spin_test",
            srcs = ["spin_test.py"],
            data = ["a.txt", ":generated", "//tensorflow/pictures:all"],
        )""",
        f"{FOLDER}/a.txt": "a",
        "tensorflow/pictures/BUILD": (
            'filegroup(name = "all", srcs = glob(["**/*.png"], exclude = ["big.png"]))'
        ),
        "tensorflow/pictures/deep/b.png": "b",
        "tensorflow/pictures/big.png": "c",
    }
    assert needed(texts) == {f"{FOLDER}/a.txt", "tensorflow/pictures/deep/b.png"}


def test_data_is_followed_through_an_alias():
    texts = {
        TEST: "",
        f"{FOLDER}/BUILD": """
tf_py_test(name = "spin_test", srcs = ["spin_test.py"], data = [":pictures"])
alias(name = "pictures", actual = ":all")
filegroup(name = "all", srcs = ["a.png"])
""",
        f"{FOLDER}/a.png": "a",
    }
    assert needed(texts) == {f"{FOLDER}/a.png"}


def test_a_spelt_folder_is_data_unless_it_holds_code():
    texts = {
        TEST: 'A = "core/lib/png/testdata"\nB = "tensorflow/core/lib"\nC = "../../../secret.txt"\n',
        f"{FOLDER}/BUILD": "not Starlark (",
        "tensorflow/core/lib/png/testdata/a.png": "a",
        "tensorflow/core/lib/png/png_io.cc": "",
        "secret.txt": "s",
    }
    assert needed(texts) == {"tensorflow/core/lib/png/testdata/a.png"}


@pytest.mark.parametrize(("uses_xla_device", "device"), [(True, "XLA_CPU"), (False, "CPU")])
def test_an_xla_test_gets_the_device_and_the_types_of_the_cpu(uses_xla_device, device):
    rule = (
        f'tf_xla_py_test(name = "spin_test", srcs = ["spin_test.py"], env = {{"A": "b"}},'
        f' args = ["--fast", "$(location :x)"], use_xla_device = {uses_xla_device})'
    )
    texts = {
        XLA_TEST: "from tensorflow.compiler.tests import xla_test\n",
        places.XLA_TEST_BASE: "",
        places.XLA_TEST_MACROS: XLA_MACROS,
        f"{places.XLA_TESTS}/BUILD": rule,
    }
    given = support_files.arguments_for(tree_of(texts), XLA_TEST)
    assert given.arguments == (f"--test_device={device}", "--types=DT_FLOAT,DT_BOOL", "--fast")
    assert given.environment == {"A": "b"}


def test_a_plain_test_gets_no_flag_that_it_would_refuse():
    given = support_files.arguments_for(tree_of({TEST: "import numpy\n"}), TEST)
    assert given == support_files.TestArguments()
