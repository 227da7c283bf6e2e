"""Only a file's opening directives are precompiled, so a missing #include still fails."""

import pytest

from tfpatch.effects.addon import preamble


@pytest.mark.parametrize(
    ("source", "directives"),
    [
        (
            "// a\n#define A\n/* #include <x> */\n#include <a>\nint x;\n#include <b>\n",
            "#define A\n#include <a>\n",
        ),
        (
            "#include <a>\n#if B\n#include <b>\n#endif\n#define C\n",
            "#include <a>\n#if B\n#include <b>\n#endif\n",
        ),
        ("#include <a>\n#if B\n#include <b>\nint x;\n#endif\n", "#include <a>\n"),
        ("int x;\n#include <a>\n", ""),
    ],
    ids=["comments", "whole-condition", "code-in-a-condition", "code-first"],
)
def test_a_file_is_split_after_its_opening_directives(source, directives):
    parts = preamble.split(source.encode())
    assert parts.directives.decode() == directives
    assert parts.body.count(b"\n") == source.count("\n")


def test_the_sets_headers_are_followed_at_any_depth():
    files = {"x/a.h": b'#include "../y/b.h"\n', "y/b.h": b"", "y/unused.h": b""}
    headers = preamble.own_headers(b'#include "a.h"\n', "x/a.cc", files)
    assert list(headers) == ["x/a.h", "y/b.h"]


def test_a_macro_may_name_any_of_the_sets_headers():
    files = {"x/a.cc": b"#include HEADER\n", "y/b.h": b""}
    assert list(preamble.own_headers(files["x/a.cc"], "x/a.cc", files)) == ["y/b.h"]
