"""A call that is read without the parser must be what the parser would have made of it."""

import ast
import random

import pytest

from tfpatch.ground.text import syntax
from tfpatch.ground.text.starlark import grown_lists
from tfpatch.ground.text.starlark.build_file import BuildFile, Call
from tfpatch.ground.text.starlark.rule_editor import RuleEditor

RULE = b'''\
cc_library(
    name = "all",
    doc = """
        "in a string",
    """,
    srcs = ["a.cc", "b.cc",
    ],
    deps = COMMON + [
        ":b",
        # ":in_a_comment",
        ":d",  # why
        (":f",
        ),
        (":g"),
        ":h",
    ] + select({
        ":condition": [
            ":only_then",
        ],
    }) + [
        ":j",
        ":last"
    ],
)'''


def nodes_as_written(call: Call) -> list[bytes]:
    nodes = [node for node in ast.walk(call.node) if isinstance(node, syntax.Node)]
    return [call.source.text_of(node) for node in nodes]


def assert_is_as_parsed(call: Call, text: bytes) -> None:
    [parsed] = BuildFile(text).calls
    assert ast.dump(call.node) == ast.dump(parsed.node)
    assert nodes_as_written(call) == nodes_as_written(parsed)


def test_a_line_at_any_offset_is_read_rightly_or_left_to_the_parser() -> None:
    [call] = BuildFile(RULE).calls
    texts_read = set()
    for offset in range(len(RULE) + 1):
        text = RULE[:offset] + b'        ":new",\n' + RULE[offset:]
        grown = grown_lists.reread(call, text)
        if grown:
            assert_is_as_parsed(grown, text)
            texts_read.add(text)
    assert len(texts_read) == 5  # below b.cc, :b, the tuple, :h and :j
    assert_is_as_parsed(call, RULE)


@pytest.mark.parametrize("line", [b'":new"', b'"a\\n",', b'"a", "b",', b"NAME,", b'"a",\n"b",'])
def test_any_line_but_one_plain_string_is_left_to_the_parser(line: bytes) -> None:
    [call] = BuildFile(RULE).calls
    text = RULE.replace(b'":h",\n', b'":h",\n' + line + b"\n")
    assert grown_lists.reread(call, text) is None


def test_many_items_in_any_order_land_where_they_would_after_parsing() -> None:
    items = [f":{letter}{number}" for letter in "acehz" for number in range(8)]
    random.Random(0).shuffle(items)
    build = BuildFile(b"# A package.\n" + RULE + b"\n")
    editor = RuleEditor(build, build.calls[0], "package")
    for item in items:
        parsed = BuildFile(editor.build.data)
        fresh_editor = RuleEditor(parsed, parsed.calls[0], "package")
        fresh_editor.add_items("deps", [item])
        editor.add_items("deps", [item])
        assert editor.build.data == fresh_editor.build.data
        assert_is_as_parsed(editor.call, editor.build.data)
