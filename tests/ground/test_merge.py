import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfpatch.ground.text.diff.linediff import differences
from tfpatch.ground.text.diff.merge import Collision, merge

LINES = st.lists(st.sampled_from([b"a\n", b"b\n", b"  c\n", b"\n", b")\n", b"d\n"]), max_size=14)


@given(LINES, LINES)
def test_the_differences_turn_one_text_into_the_other(old, new):
    result = list(old)
    for block in reversed(differences(old, new)):
        result[block.start : block.end] = new[block.new_start : block.new_end]
    assert result == new


@given(LINES, st.data())
def test_a_merge_keeps_every_line_that_either_side_added(base, data):
    def with_line(line):
        at = data.draw(st.integers(0, len(base)))
        return at, b"".join([*base[:at], line, *base[at:]])

    (our_place, ours), (their_place, theirs) = with_line(b"ours\n"), with_line(b"theirs\n")
    if our_place == their_place:
        with pytest.raises(Collision):
            merge(b"".join(base), ours, theirs)
    else:
        merged = merge(b"".join(base), ours, theirs)
        assert (merged.replace(b"theirs\n", b""), merged.replace(b"ours\n", b"")) == (ours, theirs)
        assert merge(ours, b"".join(base), merged) == theirs


def test_a_file_that_an_editor_converted_to_crlf_still_merges():
    assert merge(b"a\nours\nb\n", b"a\nb\n", b"a\r\nours\r\nb\r\n") == b"a\r\nb\r\n"


def test_two_lines_are_never_joined():
    with pytest.raises(Collision):
        merge(b"a\nb\n", b"a\nc", b"a\nb\nd\n")
