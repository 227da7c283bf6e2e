"""Giving values to the names in a set's conditions, which selects among its entries."""

import string
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from tfpatch.ground.system.errors import BadInput, did_you_mean
from tfpatch.model.sets import conditions
from tfpatch.model.sets.conditions import TRUE, UNSET, Condition, Names
from tfpatch.model.sets.model import Entry, PatchSet

AnyEntry = TypeVar("AnyEntry", bound=Entry)

_NUMBER = string.digits + "."
_MEANT_AS_FALSE = ("no", "n", "off", "none")


def with_names(patch_set: PatchSet, names: Names) -> PatchSet:
    """Return the set as these values select it. Any values that it had before do not count."""
    if not any(entry.when for entry in patch_set.entries):
        return patch_set
    own_names = {}
    for condition in _conditions_of([patch_set]):
        for name in condition.names:
            own_names[name] = names.get(name, UNSET)
    return replace(
        patch_set,
        names=own_names,
        files=_selected(patch_set.files, names),
        patches=_selected(patch_set.patches, names),
        ops=_selected(patch_set.ops, names),
        xla_kernels=_selected(patch_set.xla_kernels, names),
        edits=_selected(patch_set.edits, names),
    )


def all_with_names(sets: Iterable[PatchSet], names: Names) -> list[PatchSet]:
    """Return each of the sets as these values select it."""
    return [with_names(patch_set, names) for patch_set in sets]


def names_of(sets: Iterable[PatchSet]) -> dict[str, str]:
    """Return the value of each name that these sets use."""
    names: dict[str, str] = {}
    for patch_set in sets:
        names.update(patch_set.names)
    return names


def _selected(entries: Iterable[AnyEntry], names: Names) -> tuple[AnyEntry, ...]:
    selected = []
    for entry in entries:
        is_selected = entry.when is None or entry.when.holds(names)
        selected.append(replace(entry, is_selected=is_selected))
    return tuple(selected)


def _conditions_of(sets: Iterable[PatchSet]) -> Iterator[Condition]:
    for patch_set in sets:
        for entry in patch_set.entries:
            if entry.when:
                yield entry.when


def telling_values(sets: Iterable[PatchSet]) -> dict[str, list[str]]:
    """Return each name that the sets use, with the values that their conditions look for."""
    values_by_name: dict[str, list[str]] = {}
    for condition in _conditions_of(sets):
        for name, values in condition.telling_values().items():
            known = values_by_name.setdefault(name, [])
            known += [value for value in values if value not in known]
    return values_by_name


def require_used(names: Names, sets: Sequence[PatchSet], *, option: str = "--with") -> None:
    """Refuse a name that no entry uses, and a kind of value that the entries do not ask for.

    Either would select other entries than the user believes.
    """
    if not names:
        return
    values_by_name = telling_values(sets)
    examples = []
    for name, values in sorted(values_by_name.items()):
        for value in values:
            examples += conditions.as_words({name: value})
    hint = "No entry of these sets has a `when`."
    if examples:
        hint = f"The conditions look for: {', '.join(examples)}."

    compared_names = set()
    for condition in _conditions_of(sets):
        compared_names |= condition.compared_names

    for name, value in names.items():
        if name not in values_by_name:
            suggestion = _suggestion(name, values_by_name)
            raise BadInput(f"{option} {name}: no entry uses that name{suggestion}", hint=hint)
        if value == TRUE and TRUE not in values_by_name[name]:
            raise BadInput(f"{option} {name}: the conditions compare it with a value", hint=hint)
        if name not in compared_names and not conditions.is_truth_value(value):
            raise BadInput(
                f"{option} {name}={value}: the conditions only ask whether {name} is true",
                hint=f"Write `{name}` for true, or `{name}=false`.",
            )


def doubts(names: Names, sets: Iterable[PatchSet]) -> list[str]:
    """Describe each value that may be a slip. It is no error, as any value may be the right one."""
    texts = []
    for name, known_values in telling_values(sets).items():
        value = names.get(name, UNSET)
        if value in known_values or conditions.is_truth_value(value):
            continue
        if TRUE in known_values and value.lower() in _MEANT_AS_FALSE:
            texts.append(f"{name}={value} counts as true; for false, write {name}=false")
        elif suggestion := _near_value(value, known_values):
            texts.append(f"no condition looks for {name}={value}{suggestion}")
    return texts


def _near_value(value: str, known_values: Sequence[str]) -> str:
    """Suggest a word that is like the value. Numbers are alike by nature, and so are passed by."""
    words = []
    for known in known_values:
        is_other_number = known.rstrip(_NUMBER) == value.rstrip(_NUMBER)
        if known != TRUE and not is_other_number:
            words.append(known)
    return did_you_mean(value, words) or did_you_mean(value.lower(), words)


def _suggestion(word: str, values_by_name: dict[str, list[str]]) -> str:
    """Suggest a name that is like the word, or one of which it is a value or a part."""
    for name, values in values_by_name.items():
        if word in values:
            return f"; did you mean '{name}={word}'?"
    for name in values_by_name:
        if word in name.split("_"):
            return f"; did you mean {name!r}?"
    return did_you_mean(word, values_by_name)


def notes_on_left_out(sets: Iterable[PatchSet]) -> list[str]:
    """Name each entry whose condition is false. A plan on a tree has such notes of its own."""
    texts = []
    for patch_set in sets:
        for entry in patch_set.entries:
            if not entry.is_selected:
                reason = f"it is for `{entry.when}`"
                texts.append(f"{patch_set.name}: {entry.origin}: left out, as {reason}")
    return texts


def notes(patch_set: PatchSet) -> list[str]:
    """Say which values selected the set's entries, and where a missing one has let an entry in."""
    texts = []
    if words := conditions.as_words(patch_set.names):
        texts.append(f"with {', '.join(words)}")
    for entry in patch_set.entries:
        if not entry.when or not entry.is_selected:
            continue
        # `version != "None"` holds for a version that the user has forgotten to give.
        for name, values in entry.when.telling_values().items():
            if patch_set.names[name] == UNSET and TRUE not in values:
                texts.append(f"{name} is not set, and `{entry.when}` holds")
    return texts
