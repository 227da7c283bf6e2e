"""Bazel's build events: its own account of one command, the same from 0.26 on.

The file has one JSON object to a line. An event's `id` has one key, which is its *kind*, such as
`testResult`. Its other keys are its payload, or `aborted` if the thing never happened. An event
may announce `children`, by their ids.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

from tfpatch.ground.text.starlark.labels import Label

Event = dict[str, Any]  # also any object within an event

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_START_OF_MESSAGE = re.compile(
    r"^(?=ERROR|WARNING|INFO|DEBUG|FAILED|Loading|Analyzing|Computing|\[[\d,]+ / )", re.MULTILINE
)
# The command line with every bazelrc and `--config` expanded.
_CANONICAL_COMMAND_LINE = {"structuredCommandLine": {"commandLineLabel": "canonical"}}
# Bazel counts these beside the places where actions ran. "internal" ones only write or link files.
_NOT_RUNNERS = ("total", "internal")


@dataclass(frozen=True, kw_only=True)
class Option:
    """One option of a command, from the command line or from a bazelrc."""

    name: str
    value: str

    def as_flag(self) -> str:
        if not self.value:
            return f"--{self.name}"
        return f"--{self.name}={self.value}"


class Events:
    """The events of one command, and its exit status."""

    def __init__(self, lines: Iterable[str], status: int) -> None:
        self.status = status
        self._by_kind: defaultdict[str, list[Event]] = defaultdict(list)
        self._by_id: dict[str, Event] = {}
        for line in lines:
            event = json.loads(line)
            self._by_kind[kind_of(event)].append(event)
            self._by_id[_hashable(event["id"])] = event

    def of_kind(self, kind: str) -> list[Event]:
        return self._by_kind[kind]

    def by_label(self, kind: str) -> defaultdict[Label, list[Event]]:
        """Group the events of a kind by the target that they are about."""
        groups = defaultdict(list)
        for event in self.of_kind(kind):
            label = event["id"][kind].get("label")
            if label:
                groups[Label.parse(label)].append(event)
        return groups

    def children(self, event: Event) -> Iterator[Event]:
        """Yield the events that this one announces. For a failure, those are its root causes."""
        for child_id in event.get("children", ()):
            # Bazel does not always send an event that it has announced.
            yield self._by_id.get(_hashable(child_id), {"id": child_id})

    def errors(self) -> list[str]:
        """List Bazel's error messages, each with the lines that follow it."""
        console = ""
        for event in self.of_kind("progress"):
            console += event.get("progress", {}).get("stderr", "")
        return error_messages(console)

    def options(self) -> list[Option]:
        """List the options in force, with those of every bazelrc and `--config`."""
        section = self._command_line_section("command options")
        options = []
        for option in section.get("optionList", {}).get("option", ()):
            options.append(Option(name=option["optionName"], value=option.get("optionValue", "")))
        return options

    def patterns(self) -> list[str]:
        """List the words of the command line that Bazel took for targets."""
        section = self._command_line_section("residual")
        return list(section.get("chunkList", {}).get("chunk", ()))

    def _command_line_section(self, name: str) -> Event:
        event = self._by_id.get(_hashable(_CANONICAL_COMMAND_LINE), {})
        for section in event.get("structuredCommandLine", {}).get("sections", ()):
            if section["sectionLabel"] == name:
                return dict(section)
        return {}

    def test_suites(self) -> set[Label]:
        """Name the test suites that Bazel replaced with their tests."""
        suites = set()
        for event in self.of_kind("pattern"):
            for expansion in event.get("expanded", {}).get("testSuiteExpansions", ()):
                suites.add(Label.parse(expansion["suiteLabel"]))
        return suites

    def chosen_targets(self) -> set[Label]:
        """Name the targets that the command's patterns stand for."""
        labels = set()
        for event in self.of_kind("pattern"):
            for child_id in event.get("children", ()):
                if "targetConfigured" in child_id:
                    labels.add(Label.parse(child_id["targetConfigured"]["label"]))
        return labels

    def outputs(self, label: Label) -> Iterator[Path]:
        """Yield the files that building a target made, if they are on this machine."""
        file_set_ids = []
        for event in self.by_label("targetCompleted")[label]:
            for group in event.get("completed", {}).get("outputGroup", ()):
                file_set_ids += group.get("fileSets", ())

        for file_set_id in file_set_ids:  # the list grows, as sets nest
            event = self._by_id[_hashable({"namedSet": file_set_id})]
            file_set = event["namedSetOfFiles"]
            file_set_ids += file_set.get("fileSets", ())
            for file in file_set.get("files", ()):
                path = local_path(file)
                if path:
                    yield path

    def action_counts(self) -> dict[str, int]:
        """Count Bazel's actions by where they ran or were found."""
        counts = {}
        for event in self.of_kind("buildMetrics"):
            summary = event.get("buildMetrics", {}).get("actionSummary", {})
            for runner in summary.get("runnerCount", ()):
                if runner["name"] not in _NOT_RUNNERS and runner.get("count"):
                    counts[runner["name"]] = int(runner["count"])
        return counts


def kind_of(event: Event) -> str:
    """Return an event's kind, which is the one key of its id."""
    return str(next(iter(event["id"]), ""))


def _hashable(event_id: Event) -> str:
    return json.dumps(event_id, sort_keys=True)


def error_messages(console: str) -> list[str]:
    """Pick the errors out of what Bazel printed, each with the lines that follow it."""
    plain = _COLOUR.sub("", console).replace("\r", "")
    errors = []
    for message in _START_OF_MESSAGE.split(plain):
        if message.startswith("ERROR"):
            errors.append(message.strip())
    return errors


def local_path(file: Event) -> Path | None:
    """Find a file that an event names. Return None if it is only in a remote cache."""
    address = urlparse(file.get("uri", ""))
    if address.scheme != "file":
        return None
    return Path(unquote(address.path))


def read_text(file: Event) -> str | None:
    """Read a file that an event names. Return None if it is not on this machine."""
    path = local_path(file)
    if not path or not path.is_file():
        return None
    return _COLOUR.sub("", path.read_text(encoding="utf-8", errors="replace"))
