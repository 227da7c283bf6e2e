"""Arithmetic on version ranges, for a set that is ported from one release to another.

`origin` is the release that it comes from, and `onto` the one that it is ported to. A range is a
list of clauses, such as `>=2.13` and `<2.16`.
"""

from enum import IntEnum
from typing import NamedTuple

from packaging.specifiers import Specifier, SpecifierSet
from packaging.version import Version

from tfpatch.model.sets.overlaps import telling_releases


class Reach(IntEnum):
    """How many releases a ported entry is meant for."""

    RELEASE = 1  # the new release alone
    MINOR = 2  # all that share its minor version
    ONWARD = 3  # all on its side of the old release


class SplitRange(NamedTuple):
    """The ranges of the two variants of an entry."""

    old: str
    new: str


def minor(release: Version) -> str:
    """Return a release's minor version, such as `2.16`."""
    return f"{release.major}.{release.minor}"


def short_name(release: Version, *, beside: Version) -> str:
    """Return as much of a release's number as tells it from another release."""
    if minor(release) == minor(beside):
        return str(release)
    return minor(release)


def widened(releases: SpecifierSet, onto: Version) -> str:
    """Return the range, with its bounds moved just far enough to include `onto`."""
    return _joined(_widened_clauses(releases, onto))


def narrowed(releases: SpecifierSet, limit: SpecifierSet) -> str:
    """Return the range of the releases that are in both, with no clause that it can do without."""
    both = releases & limit
    probes = telling_releases(both)
    clauses = sorted(map(str, both))
    for clause in list(clauses):
        others = SpecifierSet(",".join(other for other in clauses if other != clause))
        if all((release in others) == (release in both) for release in probes):
            clauses.remove(clause)
    return _joined(clauses)


def split(
    releases: SpecifierSet, origin: Version, onto: Version, reach: Reach = Reach.ONWARD
) -> SplitRange:
    """Divide an entry's range between the entry as it is, and its variant for `onto`."""
    old_clauses = _clauses(releases)
    new_clauses = _widened_clauses(releases, onto)

    if reach is Reach.ONWARD:
        old_limit, new_limit = _sides_of_the_boundary(origin, onto)
        # Each range's new limit replaces the bound that it had on that side. The old range keeps
        # a bound that is tighter, which is one that already excludes `onto`.
        for clause in list(old_clauses):
            if _side(clause) == _side(old_limit) and onto in SpecifierSet(clause):
                old_clauses.remove(clause)
        new_clauses = [clause for clause in new_clauses if _side(clause) != _side(new_limit)]
    elif reach is Reach.MINOR and minor(origin) != minor(onto):
        old_limit = f"!={minor(onto)}.*"
        new_limit = f"=={minor(onto)}.*"
    else:
        old_limit = f"!={onto}"
        new_limit = f"=={onto}"
        new_clauses = []

    if onto in releases:
        old_clauses.append(old_limit)
    new_clauses.append(new_limit)
    return SplitRange(old=_joined(old_clauses), new=_joined(new_clauses))


def _sides_of_the_boundary(origin: Version, onto: Version) -> SplitRange:
    """Cut all releases in two, at the later of these."""
    boundary = short_name(max(origin, onto), beside=min(origin, onto))
    if origin < onto:
        return SplitRange(old=f"<{boundary}", new=f">={boundary}")
    return SplitRange(old=f">={boundary}", new=f"<{boundary}")


def _widened_clauses(releases: SpecifierSet, onto: Version) -> list[str]:
    clauses = []
    for clause in _clauses(releases):
        if onto in SpecifierSet(clause):
            clauses.append(clause)
        elif _side(clause) == ">":
            clauses.append(f">={minor(onto)}")
        elif _side(clause) == "<":
            clauses.append(f"<{onto.major}.{onto.minor + 1}")
        # What remains is an exclusion of `onto`, which is dropped.
    return clauses


def _clauses(releases: SpecifierSet) -> list[str]:
    """Return a range as lower bounds, upper bounds and exclusions."""
    clauses = []
    for specifier in releases:
        clauses += _as_bounds(specifier)
    return clauses


def _as_bounds(specifier: Specifier) -> list[str]:
    """Write `==2.15.*` or `~=2.15.0` as two bounds, so that one of them can move."""
    if specifier.operator not in ("==", "~=", "==="):
        return [str(specifier)]

    start = specifier.version.removesuffix(".*")
    is_wildcard = start != specifier.version
    if specifier.operator != "~=" and not is_wildcard:
        return [f">={start}", f"<={start}"]

    fixed_numbers = list(Version(start).release)
    if specifier.operator == "~=":  # its last number may vary
        fixed_numbers.pop()
    fixed_numbers[-1] += 1
    end = ".".join(map(str, fixed_numbers))
    return [f">={start}", f"<{end}"]


def _side(clause: str) -> str:
    """Return `>` for a lower bound, `<` for an upper bound, and `!` for an exclusion."""
    return clause[0]


def _joined(clauses: list[str]) -> str:
    """Write clauses as a range, each once, with the lower bounds first."""
    distinct = dict.fromkeys(clauses)
    lower_bounds = [clause for clause in distinct if _side(clause) == ">"]
    others = [clause for clause in distinct if _side(clause) != ">"]
    return ",".join(lower_bounds + others)
