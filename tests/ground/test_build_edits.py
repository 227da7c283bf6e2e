"""Edits of BUILD files and Python modules: the right bytes change, and no others."""

import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenario import buildifier_changes
from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import python_edits
from tfpatch.ground.text.starlark import build_edits, build_file, buildifier
from tfpatch.ground.text.starlark.rule_editor import RuleEditor

LABELS = st.from_regex(r"(:|//[a-c]/[a-c]:|//[a-c]:|@[a-c]//:)[d-f][d-f._]{0,2}", fullmatch=True)
LINE_ENDS = st.sampled_from(["\n", "\r\n"])


def rule_with(deps):
    """Return a BUILD file of the package `p` that has one rule, `r`."""
    return f'x(\n    name = "r",\n    deps = {deps},\n)\n'.encode()


def editor_of(data):
    build = build_file.parse(data)
    return RuleEditor(build, build.rule("r"), package="p")


def with_dep(data, dep=":m"):
    editor = editor_of(data)
    editor.add_items("deps", [dep])
    return editor.build.data


def without_dep(data, dep):
    editor = editor_of(data)
    editor.remove_item("deps", dep)
    return editor.build.data


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("[]", '[":m"]'),
        ("None", '[":m"]'),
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
    assert with_dep(rule_with(before)) == rule_with(after)


def test_a_dep_under_a_condition_is_neither_repeated_nor_passed_over():
    with pytest.raises(Misfit, match="under a condition"):
        with_dep(rule_with('if_x([":m"])'))


def test_removing_never_reaches_into_a_condition():
    assert without_dep(rule_with('[":a", "//p:m"]'), ":a") == rule_with('["//p:m"]')
    with pytest.raises(Misfit, match="through a condition"):
        without_dep(rule_with('select({"c": [":m"]})'), ":m")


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
    edited = build_edits.add_load(before.encode(), file="//b:b.bzl", symbol="m", package="p")
    assert edited == after.encode()


@given(
    deps_of_rules=st.lists(st.lists(LABELS, max_size=4), min_size=1, max_size=3),
    dep=LABELS,
    line_end=LINE_ENDS,
    data=st.data(),
)
def test_only_the_named_rule_changes_and_twice_equals_once(deps_of_rules, dep, line_end, data):
    names = [f"other_{number}" for number in range(len(deps_of_rules))]
    names[data.draw(st.integers(0, len(names) - 1))] = "r"
    deps_by_name = dict(zip(names, deps_of_rules, strict=True))

    def file_text():
        rules = []
        for name, deps in deps_by_name.items():
            rules.append(buildifier.call_text("x", {"name": name, "deps": deps}))
        return "\n".join(rules).replace("\n", line_end).encode()

    once = with_dep(file_text(), dep)
    deps_by_name["r"].append(dep)
    assert once == file_text()
    assert with_dep(once, dep) == once


def what_is_known_of(build):
    """Return all that callers can ask of a file's calls, in a form that can be compared."""
    calls = []
    for call in build.calls:
        text = build.source_of(call).text_of(call.node)
        calls.append((text, build.line_of(call), build.strings(call, "srcs")))
    holders = {}
    for file in ("a.cc", "b.cc", "pre.cc"):
        holders[file] = sorted(map(build.calls.index, build.calls_that_may_hold(file)))
    rules = [(name, build.calls.index(call)) for name, call in build.rules.items()]
    return calls, holders, rules, list(map(build.calls.index, build.unnamed_calls))


@given(line_end=LINE_ENDS, data=st.data())
def test_a_file_that_is_edited_many_times_reads_as_if_it_were_parsed_anew(line_end, data):
    text = '# é\nA = ["a.cc"]\npackage()\nx(name = "r", srcs = A)  # why\nx(name = "s"); y(\n)'
    build = build_file.parse(text.replace("\n", line_end).encode())
    what_is_known_of(build)  # so that the indexes exist, and must be kept up

    for number in range(data.draw(st.integers(1, 6))):
        call = build.calls[data.draw(st.integers(0, len(build.calls) - 1))]
        editor = RuleEditor(build, call, package="p")
        action = data.draw(st.sampled_from(["source", "prefix", "name", "rule"]))
        if action == "source":
            editor.add_items("srcs", ["b.cc"])
        elif action == "prefix":
            editor.set_attribute("prefix", data.draw(st.sampled_from(["pre", "b"])))
        elif action == "name":
            editor.set_attribute("name", f"renamed_{number}")
        build = editor.build

        # That rule has another on its line, so there is no place right below it.
        if action == "rule" and b";" not in build.data.splitlines()[call_end(build, call)]:
            new_rule = f'z(name = "new_{number}", srcs = ["a.cc"])'
            build = build_edits.with_rule(build, new_rule, after=call)
        assert what_is_known_of(build) == what_is_known_of(build_file.BuildFile(build.data))


def call_end(build, call):
    """Return the index of the line on which a call ends."""
    return build.data.count(b"\n", 0, build.source_of(call).end(call.node))


@pytest.mark.parametrize(
    "edited",
    [
        b'x(name = "r", a = 1)\nx(name = "t")\n',
        b'x(name = "r")\ny()\nz()\nx(name = "s")\n',
        b'x(name = "r", a = )\nx(name = "s")\n',
    ],
    ids=["another-rule-changes-too", "two-rules-are-added", "it-does-not-parse"],
)
def test_an_edit_that_goes_beyond_its_rule_is_not_confirmed(edited):
    build = build_file.parse(b'x(name = "r")\nx(name = "s")\n')
    with pytest.raises(Misfit):
        build.after_edit_of(build.rule("r"), edited)


def test_a_new_rule_never_lands_inside_another_statement():
    build = build_file.parse(b'x(name = "r"); y(\n    name = "s",\n)\n')
    with pytest.raises(Misfit):
        build_edits.with_rule(build, 'z(name = "t")', after=build.rule("r"))


def test_a_clash_of_names_gives_the_line_as_it_is_after_earlier_edits():
    editor = editor_of(rule_with('[":a"]') + b'x(name = "s")\n')
    editor.add_items("deps", [":b"])
    with pytest.raises(Misfit, match="line 8 already has a different rule named 's'"):
        build_edits.with_rule(editor.build, 'y(name = "s")', after=None)


def test_the_order_is_buildifiers(buildifier):
    editor = editor_of(b'x(\n    name = "r",\n)\n')
    deps = ["@a//:b", "//a/b:b", "//a:z", ":a_b", ":a.b", "f.cc", "//a/b:c", "//a-b:c", ":A"]
    editor.add_items("deps", deps)
    for attribute in ("alwayslink", "visibility", "srcs", "size", "copts", "testonly"):
        editor.set_attribute(attribute, ["a"])
    assert not buildifier_changes(buildifier, "BUILD", editor.build.data)


@given(st.text(st.characters(codec="utf-8")))
def test_text_stays_text(text):
    editor = editor_of(rule_with("[]"))
    editor.set_attribute("note", text)
    written = build_file.parse(editor.build.data).rule("r").attributes["note"]
    assert ast.literal_eval(written) == text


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


IMPORTS = st.from_regex(r"(import [ab]|from [ab](\.[ab])? import [abc*])", fullmatch=True)


@given(
    module=st.sampled_from(["", "import b", '"""Doc."""\r\nfrom a import (\r\nb)\r\nx = 1\r\n']),
    lines=st.lists(IMPORTS, max_size=6),
)
def test_many_imports_land_where_each_would_in_a_module_parsed_anew(module, lines):
    editor = python_edits.ImportEditor(module.encode())
    for line in lines:
        expected = python_edits.add_import(editor.data, line)
        editor.add(line)
        assert editor.data == expected


def test_an_import_is_found_at_any_depth():
    code = b"try:\n  import a\nexcept E:\n  def f():\n    from b import c\n"
    assert python_edits.imported_names(code) == ["a", "b.c"]
