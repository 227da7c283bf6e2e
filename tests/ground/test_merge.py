"""The merge by lines keeps both sides' edits, or says that they collide."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfpatch.ground.text.diff.merge import Collision, merge

LINES = st.lists(st.sampled_from([b"a\n", b"b\n", b"  c\n", b"\n", b")\n", b"d\n"]), max_size=14)


def with_line(lines, index, line):
    return b"".join([*lines[:index], line, *lines[index:]])


@given(lines=LINES, data=st.data())
def test_a_merge_keeps_every_line_that_either_side_added(lines, data):
    places = st.integers(0, len(lines))
    our_place = data.draw(places)
    their_place = data.draw(places)
    ancestor = b"".join(lines)
    ours = with_line(lines, our_place, b"ours\n")
    theirs = with_line(lines, their_place, b"theirs\n")

    if our_place == their_place:
        with pytest.raises(Collision):
            merge(ancestor, ours, theirs)
        return
    merged = merge(ancestor, ours, theirs)
    assert merged.replace(b"theirs\n", b"") == ours
    assert merged.replace(b"ours\n", b"") == theirs
    # Taking our edit back, as `revert` does, leaves just theirs.
    assert merge(ancestor=ours, ours=ancestor, theirs=merged) == theirs


def test_a_file_that_an_editor_converted_to_crlf_still_merges():
    merged = merge(ancestor=b"a\nours\nb\n", ours=b"a\nb\n", theirs=b"a\r\nours\r\nb\r\n")
    assert merged == b"a\r\nb\r\n"


def test_two_lines_are_never_joined():
    with pytest.raises(Collision):
        merge(ancestor=b"a\nb\n", ours=b"a\nc", theirs=b"a\nb\nd\n")


def test_a_line_added_to_a_block_that_the_other_side_removes_collides():
    with pytest.raises(Collision) as collision:
        merge(
            ancestor=b"a\nif b:\n  c\nd\n",
            ours=b"a\nd\n",
            theirs=b"a\nif b:\n  c\n  more\nd\n",
        )
    assert collision.value.line == 4
