"""Measuring tfpatch's cache, and clearing it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfpatch.actions.reporter import Reporter
from tfpatch.ground.system import cache, progress

# A release's checkout may hold the user's edits, so this part is cleared only when it is named.
_RELEASES = "releases"


@dataclass(frozen=True, kw_only=True)
class CacheUsage:
    """How much room the cache takes, or took before it was cleared."""

    path: Path
    cleared: bool
    bytes_by_part: dict[str, int]


def measure_cache(parts: Sequence[str] = ()) -> CacheUsage:
    """Measure these parts of the cache, or all of them."""
    parts = parts or list(cache.PARTS)
    sizes = {}
    with progress.step("measuring the cache", total=len(parts)) as step:
        for part in parts:
            sizes[part] = cache.size(part)
            step.advance()
    return CacheUsage(path=cache.folder(), cleared=False, bytes_by_part=sizes)


def clear_cache(parts: Sequence[str] = (), *, reporter: Reporter) -> CacheUsage:
    """Delete what tfpatch keeps in these parts, or in all but the releases."""
    parts = parts or [part for part in cache.PARTS if part != _RELEASES]
    sizes = {}
    with progress.step("clearing the cache", total=len(parts)) as step:
        for part in parts:
            sizes[part] = cache.size(part)
            cache.clear(part, reporter.say)
            step.advance()
    return CacheUsage(path=cache.folder(), cleared=True, bytes_by_part=sizes)
