from tfpatch.ground.text.diff.linediff import Block, differences


def test_a_table_of_like_lines_differs_only_where_it_changed():
    old = [b"0,\n"] * 10_000
    new = [b"0,\n", b"1,\n"] * 5_000
    blocks = differences(old, new)
    assert sum(block.end - block.start for block in blocks) == 5_000
    assert sum(block.new_end - block.new_start for block in blocks) == 5_000


def test_two_distant_edits_among_like_lines_are_two_blocks():
    old = [b"0,\n"] * 3_000
    new = [b"first\n", *old, b"last\n"]
    assert differences(old, new) == [Block(0, 0, 0, 1), Block(3_000, 3_000, 3_001, 3_002)]
