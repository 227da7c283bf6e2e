"""Getting a pinned release of TensorFlow, and listing the pins."""

from dataclasses import dataclass, replace
from pathlib import Path

from tfpatch.actions import release_ranges
from tfpatch.actions.boundary import WrongUsage
from tfpatch.actions.reporter import Reporter
from tfpatch.actions.set_choice import SetChoice
from tfpatch.effects.authoring import set_folder
from tfpatch.effects.releases import pins, store
from tfpatch.effects.releases.pins import Pin, Pins
from tfpatch.ground.system.files import File


@dataclass(frozen=True, kw_only=True)
class ReleaseCheckout:
    """A pinned release, checked out in the cache."""

    release: str  # its tag
    commit: str
    tree: Path


@dataclass(frozen=True, kw_only=True)
class PinListing:
    """The pins that some sets serve."""

    path: Path  # of the pins file
    repository: str  # without any credentials
    releases: list[Pin]  # where a pin states no commit, with the one that the cache remembers
    written: list[str]  # the tags whose commits were written into the file


def check_out_release(
    version: str, *, pins_file: Path | None, repository: str | None, reporter: Reporter
) -> ReleaseCheckout:
    """Get a pinned release on first use. A checkout that is there keeps the user's edits."""
    all_pins = pins.load(pins_file, repository)
    pin = all_pins.find(version)
    worktree = store.checkout(pin, all_pins.repository, reporter.say)
    return ReleaseCheckout(release=pin.tag, commit=worktree.commit, tree=worktree.root)


def list_pins(
    choice: SetChoice,
    *,
    pins_file: Path | None,
    repository: str | None,
    verify: bool = False,
    write: bool = False,
    reporter: Reporter,
) -> PinListing:
    """List the pins that one of the chosen sets serves, or one of all sets if none is chosen.

    `verify` asks the repository whether each tag is still at its commit. `write` adds the
    commits that the cache remembers to the pins file.
    """
    if write and not pins_file:
        raise WrongUsage("--write needs --pins, with a file of your own.")
    all_pins = pins.load(pins_file, repository)
    sets = choice.all_sets_or_library(reporter)

    listed = []
    remembered_commits = {}
    for pin in release_ranges.pins_served(all_pins.releases, sets):
        commit = pin.commit or store.remembered(pin, all_pins.repository)
        if commit and not pin.commit:
            remembered_commits[pin.tag] = commit
        listed.append(replace(pin, commit=commit))

    if verify:
        store.verify({pin.tag: pin.commit for pin in listed}, all_pins.repository)

    written = []
    if write and remembered_commits:
        _write_commits(all_pins, remembered_commits)
        written = list(remembered_commits)
    return PinListing(
        path=all_pins.path,
        repository=store.without_credentials(all_pins.repository),
        releases=listed,
        written=written,
    )


def _write_commits(all_pins: Pins, commits_by_tag: dict[str, str]) -> None:
    new_file = File(pins.with_commits(all_pins, commits_by_tag))
    set_folder.update(all_pins.path.parent, old={}, new={all_pins.path.name: new_file})
