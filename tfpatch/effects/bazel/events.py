"""Bazel's build events: its own account of one command, the same from 0.26 on."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

from tfpatch.ground.text.starlark.labels import Label

Event = dict[str, Any]

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_START_OF_MESSAGE = re.compile(
    r"^(?=ERROR|WARNING|INFO|DEBUG|FAILED|Loading|Analyzing|Computing|\[[\d,]+ / )", re.MULTILINE
)


@dataclass(frozen=True)
class Option:
    """One option of a command, from the command line or from a bazelrc."""

    name: str
    value: str

    def as_flag(self) -> str:
        return f"--{self.name}={self.value}" if self.value else f"--{self.name}"


class Events:
    """The events of one command, and its exit status."""

    def __init__(self, lines: Iterable[str], status: int) -> None:
        self.status = status
        self._by_kind: defaultdict[str, list[Event]] = defaultdict(list)
        self._by_id: dict[str, Event] = {}
        for line in lines:
            event = json.loads(line)
            self._by_kind[next(iter(event["id"]), "")].append(event)
            self._by_id[_key(event["id"])] = event

    def of_kind(self, kind: str) -> list[Event]:
        return self._by_kind[kind]

    def by_label(self, kind: str) -> defaultdict[Label, list[Event]]:
        """Group the events of a kind by the target that they are about."""
        groups = defaultdict(list)
        for event in self.of_kind(kind):
            if label := event["id"][kind].get("label"):
                groups[Label.parse(label)].append(event)
        return groups

    def children(self, event: Event) -> Iterator[Event]:
        """Yield the events that this one announces. For a failure, those are its root causes."""
        for child in event.get("children", ()):
            yield self._by_id.get(_key(child), {"id": child})

    def errors(self) -> list[str]:
        """List Bazel's error messages, each with the lines that follow it."""
        chunks = [event.get("progress", {}).get("stderr", "") for event in self.of_kind("progress")]
        return error_messages("".join(chunks))

    def options(self) -> list[Option]:
        """List the options in force, with those of every bazelrc and `--config`."""
        options = []
        for option in self._command_line("command options").get("optionList", {}).get("option", ()):
            options.append(Option(option["optionName"], option.get("optionValue", "")))
        return options

    def patterns(self) -> list[str]:
        """List the words of the command line that Bazel took for targets."""
        return list(self._command_line("residual").get("chunkList", {}).get("chunk", ()))

    def _command_line(self, section_name: str) -> Event:
        event = self._by_id.get(_key({"structuredCommandLine": {"commandLineLabel": "canonical"}}))
        for section in (event or {}).get("structuredCommandLine", {}).get("sections", ()):
            if section["sectionLabel"] == section_name:
                return dict(section)
        return {}

    def outputs(self, label: Label) -> Iterator[Path]:
        """Yield the files that building a target made."""
        file_sets = []
        for event in self.by_label("targetCompleted")[label]:
            for group in event.get("completed", {}).get("outputGroup", ()):
                file_sets += group.get("fileSets", ())
        for file_set in file_sets:  # it grows, as sets nest
            contents = self._by_id[_key({"namedSet": file_set})]["namedSetOfFiles"]
            file_sets += contents.get("fileSets", ())
            yield from filter(None, map(local_path, contents.get("files", ())))

    def action_counts(self) -> dict[str, int]:
        """Count Bazel's actions by where they ran or were found."""
        counts = {}
        for event in self.of_kind("buildMetrics"):
            summary = event.get("buildMetrics", {}).get("actionSummary", {})
            for runner in summary.get("runnerCount", ()):
                if runner["name"] not in ("total", "internal") and runner.get("count"):
                    counts[runner["name"]] = int(runner["count"])
        return counts


def _key(event_id: Event) -> str:
    return json.dumps(event_id, sort_keys=True)


def error_messages(output: str) -> list[str]:
    """Pick the errors out of what Bazel printed, each with the lines that follow it."""
    plain = _COLOUR.sub("", output).replace("\r", "")
    return [text.strip() for text in _START_OF_MESSAGE.split(plain) if text.startswith("ERROR")]


def local_path(file: Event) -> Path | None:
    """Find a file that an event names, unless it is only in a remote cache."""
    address = urlparse(file.get("uri", ""))
    return Path(unquote(address.path)) if address.scheme == "file" else None


def read_text(file: Event) -> str | None:
    """Read a file that an event names, if it is on this machine."""
    path = local_path(file)
    if not path or not path.is_file():
        return None
    return _COLOUR.sub("", path.read_text("utf-8", "replace"))
