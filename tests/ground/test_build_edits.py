import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenario import buildifier_changes
from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import python_edits
from tfpatch.ground.text.starlark import build_edits, build_file, buildifier


def rule(deps):
    return f'x(\n    name = "r",\n    deps = {deps},\n)\n'.encode()


def added(data, item=":m"):
    return build_edits.add_items(data, "r", "deps", [item], "p")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("[]", '[":m"]'),
        ('[":z"]', '[\n        ":m",\n        ":z",\n    ]'),
        ('["//p:m"]', '["//p:m"]'),
        ("SHARED", 'SHARED + [":m"]'),
        ('select({"c": [":a"]})', 'select({"c": [":a"]}) + [":m"]'),
        ('if_x([":a"]) + []', 'if_x([":a"]) + [":m"]'),
        ("A if B else C", '(A if B else C) + [":m"]'),
        ('[\n        ":a"  # é, why\n    ]', '[\n        ":a",  # é, why\n        ":m",\n    ]'),
        (
            '[\n        # about z\n        ":z",\n    ]',
            '[\n        ":m",\n        # about z\n        ":z",\n    ]',
        ),
        ("[\n        # none yet\n    ]", '[\n        # none yet\n        ":m",\n    ]'),
        ('["é", ":a",\n        ":z"]', '["é", ":a", ":m",\n        ":z"]'),
    ],
)
def test_adding_to_each_shape_of_list(before, after):
    assert added(rule(before)) == rule(after)


def test_a_dep_under_a_condition_is_neither_repeated_nor_passed_over():
    with pytest.raises(Misfit, match="under a condition"):
        added(rule('if_x([":m"])'))


def test_removing_never_reaches_into_a_condition():
    assert build_edits.remove_item(rule('[":a", "//p:m"]'), "r", "deps", ":a", "p") == rule(
        '["//p:m"]'
    )
    with pytest.raises(Misfit, match="through a condition"):
        build_edits.remove_item(rule('select({"c": [":m"]})'), "r", "deps", ":m", "p")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            '"""Doc."""\n\n# about x\nx()\n',
            '"""Doc."""\n\nload("//b:b.bzl", "m")\n\n# about x\nx()\n',
        ),
        ('load("//b:b.bzl", "a", "z")\n', 'load("//b:b.bzl", "a", "m", "z")\n'),
        (
            'load("@z//:z.bzl", "z")\nload(":a.bzl", "a")\n',
            'load("@z//:z.bzl", "z")\nload("//b:b.bzl", "m")\nload(":a.bzl", "a")\n',
        ),
    ],
)
def test_adding_a_load(before, after):
    assert build_edits.add_load(before.encode(), "//b:b.bzl", "m", "p") == after.encode()


LABELS = st.from_regex(r"(:|//[a-c]/[a-c]:|//[a-c]:|@[a-c]//:)[d-f][d-f._]{0,2}", fullmatch=True)


@given(st.lists(st.lists(LABELS, max_size=4), min_size=1, max_size=3), LABELS, st.data())
def test_only_the_named_rule_changes_and_twice_equals_once(lists, item, data):
    index = data.draw(st.integers(0, len(lists) - 1))
    calls = [
        buildifier.call_text("x", {"name": "r" if n == index else f"o{n}", "deps": deps})
        for n, deps in enumerate(lists)
    ]
    newline = data.draw(st.sampled_from(["\n", "\r\n"]))
    once = added("\n".join(calls).replace("\n", newline).encode(), item)
    calls[index] = buildifier.call_text("x", {"name": "r", "deps": [*lists[index], item]})
    assert once == added(once, item) == "\n".join(calls).replace("\n", newline).encode()


def test_the_order_is_buildifiers(buildifier):
    data = b'x(\n    name = "r",\n)\n'
    for item in ["@a//:b", "//a/b:b", "//a:z", ":a_b", ":a.b", "f.cc", "//a/b:c", "//a-b:c", ":A"]:
        data = added(data, item)
    for attribute in ("alwayslink", "visibility", "srcs", "size", "copts", "testonly"):
        data = build_edits.set_attribute(data, "r", attribute, ["a"])
    assert not buildifier_changes(buildifier, "BUILD", data)


@given(st.text(st.characters(codec="utf-8")))
def test_text_stays_text(value):
    edited = build_file.parse(build_edits.set_attribute(rule("[]"), "r", "note", value))
    assert ast.literal_eval(edited.rule("r").attributes["note"]) == value


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "from a import b\nfrom a import z\nfrom a.c import *\n",
            "from a import b\nfrom a import m\nfrom a import z\nfrom a.c import *\n",
        ),
        ("from a import b, m\n", "from a import b, m\n"),
        ("from __future__ import x\n", "from __future__ import x\nfrom a import m\n"),
        ('"""Doc."""', '"""Doc."""\n\nfrom a import m\n'),
        ("# note\n@d\ndef f(): pass\n", "# note\nfrom a import m\n\n@d\ndef f(): pass\n"),
    ],
)
def test_adding_an_import(before, after):
    assert python_edits.add_import(before.encode(), "from a import m") == after.encode()
