"""What `check` finds when a changed module imports or loads something that the tree lacks."""

import pytest

from released_op import MODULE, severities

IMPORTS = {
    "a package": ("from tensorflow.python.trackable import base", ["error"]),
    "a module": ("import tensorflow.python.ops.later_ops", ["error"]),
    "a member": ("from tensorflow.python.ops.old import later", ["error"]),
    "in a function": ("def f():\n  from tensorflow.python.ops import later_ops", ["warning"]),
    "guarded": (
        "try:\n  from tensorflow.python.ops import later_ops\nexcept ImportError:\n  pass",
        [],
    ),
    "guarded against another error": (
        "try:\n  from tensorflow.python.ops import later_ops\nexcept KeyError:\n  pass",
        ["warning"],
    ),
    "outside python": ("from tensorflow.dtensor.python import api", ["error"]),
    "present": (
        "from tensorflow.python.ops.old import early\nfrom tensorflow.python.ops import old",
        [],
    ),
    "built": (
        "from tensorflow.python.made import _wrap\nfrom tensorflow.python.made.out import a",
        [],
    ),
    "the public API": ("from tensorflow.keras import layers", []),
}


@pytest.mark.parametrize(("code", "expected"), IMPORTS.values(), ids=IMPORTS)
def test_an_import_that_the_release_lacks(project, code, expected):
    rules = 'pybind_extension(name = "_wrap")\ngenrule(name = "g", outs = ["out/a.py"])\n'
    project.commit(
        {
            "tensorflow/python/ops/old.py": "def early(): pass\n",
            "tensorflow/python/made/BUILD": rules,
        }
    )
    project.append(MODULE, f"{code}\n")
    assert severities(project, "unknown-import") == expected


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            "from {module} import (\n  early,\n)\n",
            "from {module} import (\n  early,\n  later,\n)\n",
        ),
        ('"""\nfrom {module} import later\n"""\n', "from {module} import later\n"),
    ],
    ids=["one more name in brackets", "taken out of a string"],
)
def test_an_import_that_no_added_line_spells(project, old, new):
    module = "tensorflow.python.ops.old"
    project.commit(
        {"tensorflow/python/ops/old.py": "def early(): pass\n", MODULE: old.format(module=module)}
    )
    project.write(MODULE, new.format(module=module))
    assert severities(project, "unknown-import") == ["error"]


LOADING = {
    "beside the module": (
        'm = load_op_library(resource_loader.get_path_to_datafile("_mine.so"))',
        ["error"],
    ),
    "by a variable": (
        'p = os.path.join(os.path.dirname(__file__), "_mine.so")\ntf.load_op_library(p)',
        ["error"],
    ),
    "from anywhere": ('tf.load_op_library("/opt/mine.so")', ["warning"]),
    "built": ('load_op_library(get_path_to_datafile("_built.so"))', []),
    "computed": ("tf.load_op_library(path)", []),
}


@pytest.mark.parametrize(("code", "expected"), LOADING.values(), ids=LOADING)
def test_a_library_that_nothing_builds(project, code, expected):
    rule = 'tf_custom_op_library(name = "ops/_built.so")\n'
    project.commit({"tensorflow/mine/testdata/BUILD": rule})
    project.append(MODULE, f"{code}\n")
    assert severities(project, "library-not-built") == expected
