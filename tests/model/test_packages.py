"""What is read from BUILD and .bzl files without running them."""

import pytest

from tfpatch.ground.system.files import File
from tfpatch.ground.text.starlark import build_file
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout import declared, macro_deps, moves
from tfpatch.model.layout.owners import Owners
from tfpatch.model.layout.packages import Packages, changed_rules
from tfpatch.model.tree.view import EmptyTree, Overlay


def packages_of(texts):
    files = {path: File(text.encode()) for path, text in texts.items()}
    return Packages(Overlay(EmptyTree(), files))


HOLDERS = """
filegroup(name = "everything", srcs = glob(["**/*.cc"], exclude = ["*_test.cc"]))
tf_kernel_library(name = "roll", prefix = "roll")
cc_library(name = "android", srcs = [":roll.cc"])
tf_gen_op_libs(op_lib_names = ["a_ops", "b_ops"])
"""


@pytest.mark.parametrize(
    ("file", "owners", "compiler"),
    [
        ("roll.cc", ["everything", "roll", "android"], "roll"),
        ("roll_test.cc", [], None),
        ("ops/b_ops.cc", ["everything", "b_ops_op_lib"], "b_ops_op_lib"),
        ("b_ops.cc", ["everything"], None),
    ],
)
def test_the_rules_that_hold_a_file(file, owners, compiler):
    packages = packages_of({"p/BUILD": HOLDERS})
    assert [rule.label.name for rule in packages.owners(f"p/{file}")] == owners
    assert packages.compiler_of(f"p/{file}") is packages.rules("p").get(compiler)


def test_two_packages_with_one_text_keep_their_own_deps():
    text = 'cc_library(name = "a", deps = [":b"])\n'
    packages = packages_of({"p/BUILD": text, "q/BUILD": text})
    for package in ("p", "q"):
        assert packages.rules(package)["a"].deps == [Label.parse(f"//{package}:b")]


def test_a_new_op_library_does_not_change_the_others_of_its_call():
    before = packages_of({"p/BUILD": 'tf_gen_op_libs(op_lib_names = ["a"])\n'})
    after = packages_of({"p/BUILD": 'tf_gen_op_libs(op_lib_names = ["a", "b"])\n'})
    ((rule, old),) = changed_rules(before, after, "p/BUILD")
    assert (rule.label.name, old) == ("b_op_lib", None)


VISIBILITIES = """
package(default_visibility = [":friends"])
package_group(name = "friends", packages = ["//near/..."], includes = [":friends"])
cc_library(name = "by_default")
cc_library(name = "private", visibility = ["//visibility:private"])
cc_library(name = "computed", visibility = internal_visibility())
"""


@pytest.mark.parametrize(
    ("name", "user", "expected"),
    [
        ("by_default", "near/by", True),
        ("by_default", "nearly", False),
        ("private", "near", False),
        ("private", "p", True),
        ("computed", "far", True),
    ],
)
def test_who_may_see_a_rule(name, user, expected):
    packages = packages_of({"p/BUILD": VISIBILITIES})
    assert packages.is_visible(packages.rules("p")[name], user) is expected


COMPUTED_NAMES = """
[alias(name = "%s_lib" % name, actual = "//q") for name in ["a", "b"]]
genrule(name = "g", outs = ["made.h"])
unknown_macro(name = "stem")
"""


@pytest.mark.parametrize(
    ("name", "expected"),
    [("g", True), ("b_lib", None), ("made.h", None), ("libstem.so", None), ("c_lib", False)],
)
def test_a_label_is_missing_only_where_nothing_may_declare_it(name, expected):
    packages = packages_of({"p/BUILD": COMPUTED_NAMES})
    assert declared.exists(packages, Label.parse(f"//p:{name}")) is expected


MACROS = '''
def more():
    return [clean_dep("//x:more")]

def library(
    name,
    deps = [],
):
    """A docstring that
goes on at the margin."""
    native.cc_library(name = name, deps = deps + ["//x:listed"] + more())

def other(name, deps):
    native.cc_library(name = name, deps = deps + ["//x:other"])
'''


def test_a_macro_is_read_whole_through_the_file_that_passes_it_on():
    packages = packages_of(
        {
            "p/BUILD": 'load(":front.bzl", "library")\nlibrary(name = "a")\n',
            "p/front.bzl": 'load(":macros.bzl", _library = "library")\nlibrary = _library\n',
            "p/macros.bzl": MACROS,
        }
    )
    added = macro_deps.of_rule(packages, packages.rules("p")["a"]).added
    assert list(map(str, added)) == ["//x:listed", "//x:more"]


def test_an_outside_label_in_a_comment_is_not_learnt():
    text = 'cc_library(\n    deps = [\n        "@a//:used",\n        # "@a//:gone",\n    ],\n)\n'
    owners = Owners(packages_of({"tensorflow/core/BUILD": text}))
    assert list(map(str, owners.known_labels)) == ["@a//:used"]


def test_aliases_in_a_cycle_lead_to_no_rule():
    old_build = b'cc_library(name = "a")\n'
    aliases = 'alias(name = "a", actual = ":b")\nalias(name = "b", actual = ":a")\n'
    old_rule = build_file.parse(old_build).rule("a")
    assert moves.new_home(packages_of({"p/BUILD": aliases}), "p", old_rule, old_build) is None
