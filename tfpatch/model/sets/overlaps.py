"""Whether ranges of releases have any in common."""

import re

from packaging.specifiers import SpecifierSet
from packaging.version import Version


def overlap(one: SpecifierSet, other: SpecifierSet) -> bool:
    """Tell whether some release could be in both ranges."""
    return any(release in one and release in other for release in telling_releases(one & other))


def telling_releases(releases: SpecifierSet) -> list[Version]:
    """List a release from each stretch into which a range's clauses cut all releases."""
    numbers = {(0, 0, 0)}
    for specifier in releases:
        written = [int(number) for number in re.findall(r"\d+", specifier.version)]
        major, minor, micro = [*written, 0, 0, 0][:3]
        numbers.update([(major, minor, micro), (major, minor, micro + 1)])
        numbers.update([(major, minor + 1, 0), (major + 1, 0, 0)])
    return [Version(".".join(map(str, parts))) for parts in numbers]
