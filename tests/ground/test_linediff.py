"""The differences between two texts are true, and stay small where lines repeat."""

from hypothesis import given
from hypothesis import strategies as st

from tfpatch.ground.text.diff.linediff import Block, differences

LINES = st.lists(st.sampled_from([b"a\n", b"b\n", b"  c\n", b"\n", b")\n", b"d\n"]), max_size=14)


@given(old=LINES, new=LINES)
def test_the_differences_turn_one_text_into_the_other(old, new):
    edited = list(old)
    for block in reversed(differences(old, new)):
        edited[block.old_slice] = new[block.new_slice]
    assert edited == new


def test_a_table_of_like_lines_differs_only_where_it_changed():
    old = [b"0,\n"] * 10_000
    new = [b"0,\n", b"1,\n"] * 5_000
    blocks = differences(old, new)
    assert sum(block.old_length for block in blocks) == 5_000
    assert sum(block.new_length for block in blocks) == 5_000


def test_two_distant_edits_among_like_lines_are_two_blocks():
    old = [b"0,\n"] * 3_000
    new = [b"first\n", *old, b"last\n"]
    assert differences(old, new) == [
        Block(start=0, end=0, new_start=0, new_end=1),
        Block(start=3_000, end=3_000, new_start=3_001, new_end=3_002),
    ]


def test_an_added_rule_is_not_cut_in_the_middle():
    def rule(name):
        return [b"cc_library(\n", b"    name = %s,\n" % name, b")\n", b"\n"]

    old = rule(b"a") + rule(b"c")
    new = rule(b"a") + rule(b"b") + rule(b"c")
    (block,) = differences(old, new)
    assert new[block.new_slice] == rule(b"b")
