import pytest

from tfpatch.ground.system.errors import BadInput
from tfpatch.model.sets import conditions


@pytest.mark.parametrize(
    ("text", "words", "expected"),
    [
        ("cuda", "cuda", True),
        ("cuda", "", False),
        ("cuda", "cuda=False", False),
        ("cuda", "cuda=0", False),
        ("a or b and c", "a", True),
        ("(a or b) and c", "a", False),
        ("not a == 'x'", "a=y", True),
        ("a != b", "a=x b=x", False),
        ("py == 39", "py=39", True),
        ("cuda == True", "cuda", True),
        ("(v or '').startswith('12')", "v=12.0", True),
        ("(v or '').startswith('12')", "v=11.12", False),
        ("(v or '').startswith('12')", "", False),
    ],
)
def test_a_condition_means_what_a_selector_does(text, words, expected):
    names = conditions.parse_names(words.split())
    assert conditions.parse(text).holds(names) is expected


@pytest.mark.parametrize(
    "text",
    ["", "a and", "a = 1", "a < 3", "a == b == c", "len(a)", "a.lower()", "a # b", "v == 11.20"],
)
def test_any_other_form_is_refused(text):
    with pytest.raises(ValueError, match="names, quoted strings"):
        conditions.parse(text)


def test_deep_nesting_is_read_or_refused():
    assert conditions.parse("not " * 120 + "a").holds({"a": "true"})
    with pytest.raises(ValueError, match="more than"):
        conditions.parse("not " * 5000 + "a")


@pytest.mark.parametrize("words", [["a,b"], ["=x"], ["a==x"], ["a=1", "a=2"]], ids=str)
def test_a_garbled_name_is_refused(words):
    with pytest.raises(BadInput):
        conditions.parse_names(words)
