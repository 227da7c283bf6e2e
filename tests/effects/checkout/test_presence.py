"""Each edit of a change is looked for at its own place."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfpatch.effects.checkout import presence
from tfpatch.effects.checkout.presence import Presence
from tfpatch.ground.system.files import EXECUTABLE, Change, File

PRESENT, ABSENT, ALTERED = Presence.PRESENT, Presence.ABSENT, Presence.ALTERED


def text_file(letters, ending="\n"):
    """Return a file with one letter on each line. X and Y are a set's, and U is the user's."""
    return File("".join(letter + ending for letter in letters).encode())


def presences(change, file):
    return [sighting.presence for sighting in presence.locate(change, file)]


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
    change = Change("f", text_file("abcdefgh"), text_file("aXbcYefh"))
    assert presences(change, text_file(letters, ending)) == wanted


def test_a_change_of_mode_is_an_edit_of_its_own():
    change = Change("f", text_file("ab"), File(text_file("aXb").data, EXECUTABLE))
    assert presences(change, text_file("aXb")) == [PRESENT, ABSENT]
    assert presence.without(change, File(text_file("aXbU").data, EXECUTABLE)) == text_file("abU")


TEXTS = st.text("abc ", max_size=12).map(text_file)


@given(before=TEXTS, after=TEXTS)
def test_either_side_of_a_change_leads_to_the_other(before, after):
    change = Change("f", before, after)
    assert set(presences(change, before)) <= {ABSENT}
    assert set(presences(change, after)) <= {PRESENT}
    assert presence.make(change, before, presence.locate(change, before)) == after
    assert presence.without(change, after) == before
