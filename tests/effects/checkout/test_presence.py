"""Each edit of a change is looked for at its own place."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfpatch.effects.checkout import presence
from tfpatch.effects.checkout.presence import Presence
from tfpatch.ground.system.files import EXECUTABLE, Change, File

PRESENT, ABSENT, ALTERED = Presence.PRESENT, Presence.ABSENT, Presence.ALTERED


def file(letters, ending="\n"):
    return File("".join(letter + ending for letter in letters).encode())


def verdicts(change, seen):
    return [sighting.presence for sighting in presence.locate(change, seen)]


@pytest.mark.parametrize(
    ("letters", "wanted"),
    [
        ("aXbcYefh", [PRESENT, PRESENT, PRESENT]),
        ("abcdefgh", [ABSENT, ABSENT, ABSENT]),
        ("aXbcdefgh", [PRESENT, ABSENT, ABSENT]),
        ("aUXUbcUYUefh", [PRESENT, PRESENT, PRESENT]),
        ("aUbcUefUh", [ALTERED, ALTERED, ALTERED]),
        ("abcdefghXY", [ABSENT, ABSENT, ABSENT]),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_an_insertion_a_replacement_and_a_removal(letters, wanted, ending):
    change = Change("f", file("abcdefgh"), file("aXbcYefh"))
    assert verdicts(change, file(letters, ending)) == wanted


def test_a_change_of_mode_is_an_edit_of_its_own():
    change = Change("f", file("ab"), File(file("aXb").data, EXECUTABLE))
    assert verdicts(change, file("aXb")) == [PRESENT, ABSENT]
    assert presence.without(change, File(file("aXbU").data, EXECUTABLE)) == file("abU")


TEXTS = st.text("abc ", max_size=12).map(file)


@given(before=TEXTS, after=TEXTS)
def test_either_side_of_a_change_leads_to_the_other(before, after):
    change = Change("f", before, after)
    assert set(verdicts(change, before)) <= {ABSENT}
    assert set(verdicts(change, after)) <= {PRESENT}
    assert presence.make(change, before, presence.locate(change, before)) == after
    assert presence.without(change, after) == before
