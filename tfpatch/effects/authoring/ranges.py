"""Release ranges, split between the release that a set was for and the one that it is ported to."""

from enum import IntEnum

from packaging.specifiers import Specifier, SpecifierSet
from packaging.version import Version


class Reach(IntEnum):
    """How many releases a port speaks for."""

    RELEASE = 1  # the new release alone
    MINOR = 2  # all that share its minor version
    ONWARD = 3  # all on its side of the old release


def minor(release: Version) -> str:
    return f"{release.major}.{release.minor}"


def name_of(onto: Version, origin: Version) -> str:
    """As much of the new release's number as tells it from the old one."""
    return str(onto) if minor(onto) == minor(origin) else minor(onto)


def _joined(clauses: list[str]) -> str:
    return ",".join(sorted(dict.fromkeys(clauses), key=lambda clause: clause[0] != ">"))


def _bounds(clause: Specifier) -> list[str]:
    """`==2.15.*` and `~=2.15.0` as two bounds, so that one of them can move."""
    if clause.operator not in ("==", "~=", "==="):
        return [str(clause)]
    start = clause.version.removesuffix(".*")
    if clause.operator != "~=" and start == clause.version:
        return [f">={start}", f"<={start}"]
    *kept, last = Version(start).release[: -1 if clause.operator == "~=" else None]
    return [f">={start}", f"<{'.'.join(map(str, [*kept, last + 1]))}"]


def widened(releases: SpecifierSet, onto: Version) -> str:
    clauses = []
    for clause in (bound for written in releases for bound in _bounds(written)):
        if onto in SpecifierSet(clause):
            clauses.append(clause)
        elif not clause.startswith("!="):
            clauses.append(
                f">={minor(onto)}" if clause[0] == ">" else f"<{onto.major}.{onto.minor + 1}"
            )
    return _joined(clauses)


def split(
    releases: SpecifierSet,
    origin: Version,
    onto: Version,
    reach: Reach = Reach.ONWARD,
) -> tuple[str, str]:
    """The range that keeps the old version of an entry, and that of its new one."""
    old = [bound for written in releases for bound in _bounds(written)]
    new = list(filter(None, widened(releases, onto).split(",")))
    if reach is Reach.MINOR and minor(origin) != minor(onto):
        old_side, new_side = f"!={minor(onto)}.*", f"=={minor(onto)}.*"
    elif reach is not Reach.ONWARD:
        old_side, new_side = f"!={onto}", f"=={onto}"
        new = []
    else:
        boundary = name_of(max(origin, onto), min(origin, onto))
        below, above = f"<{boundary}", f">={boundary}"
        old_side, new_side = (below, above) if origin < onto else (above, below)
        # Each range's new bound replaces the one that it had on that side.
        old = [
            clause for clause in old if clause[0] != old_side[0] or onto not in SpecifierSet(clause)
        ]
        new = [clause for clause in new if clause[0] != new_side[0]]
    if onto in releases:
        old.append(old_side)
    return _joined(old), _joined([*new, new_side])
