"""`@frozen` behaves as the standard decorator that it stands in for."""

import inspect
import pickle
from dataclasses import FrozenInstanceError, asdict, dataclass, field, replace
from functools import cached_property

import pytest

from tfpatch.ground.system.frozen import frozen


@pytest.fixture(params=[frozen, dataclass(frozen=True, kw_only=True)], ids=["ours", "standard"])
def decorator(request):
    return request.param


@pytest.fixture
def entry_class(decorator):
    @decorator
    class Entry:
        """A record with each kind of field."""

        name: str
        line: int = 0
        deps: tuple = field(default_factory=tuple)

        @cached_property
        def title(self):
            return self.name.title()

    return Entry


@frozen
class Listing:
    """A record that pickle can find by its name."""

    names: list = field(default_factory=list)


def test_fields_get_their_defaults_and_keep_their_order(entry_class):
    entry = entry_class(line=3, name="op")
    assert asdict(replace(entry, name="x")) == {"name": "x", "line": 3, "deps": ()}
    assert repr(entry).endswith("Entry(name='op', line=3, deps=())")
    assert list(inspect.signature(entry_class).parameters) == ["name", "line", "deps"]


def test_a_missing_unknown_or_positional_field_is_refused(entry_class):
    for keywords in ({}, {"name": "op", "lime": 1}):
        with pytest.raises(TypeError):
            entry_class(**keywords)
    with pytest.raises(TypeError):
        entry_class("op")


def test_a_record_cannot_be_changed(entry_class):
    entry = entry_class(name="op")
    with pytest.raises(FrozenInstanceError):
        entry.name = "other"
    with pytest.raises(FrozenInstanceError):
        del entry.name


def test_only_the_class_and_the_fields_decide_equality(decorator, entry_class):
    @decorator
    class Patch(entry_class):
        """A record with an inherited field."""

        strip: int = 1

    entry = entry_class(name="op")
    assert entry.title == "Op"
    assert {entry, entry_class(name="op")} == {entry}
    assert entry != entry_class(name="op", line=1)
    assert entry != Patch(name="op")
    assert Patch(name="op") != Patch(name="op", strip=0)
    assert Patch(name="op") != Patch(name="other")


def test_records_share_no_default_from_a_factory():
    assert Listing().names is not Listing().names


def test_a_record_can_be_sent_to_a_worker():
    assert pickle.loads(pickle.dumps(Listing(names=["a"]))) == Listing(names=["a"])


def test_a_field_can_stay_out_of_comparisons(decorator):
    @decorator
    class Kernel:
        """A record that is the same wherever it stands."""

        op: str
        line: int = field(compare=False)

    assert len({Kernel(op="Add", line=1), Kernel(op="Add", line=2)}) == 1


def test_an_option_that_would_be_ignored_is_refused():
    class Finding:
        """A record with an option that only the standard decorator has."""

        line: int = field(repr=False)

    with pytest.raises(AssertionError, match="standard decorator"):
        frozen(Finding)
