"""Why a target did not build, from the root causes that Bazel's events name."""

import re
from collections.abc import Iterable, Sequence

from tfpatch.effects.bazel import events as build_events
from tfpatch.effects.bazel.events import Event, Events
from tfpatch.effects.results.report import TAIL_LINES, first_errors
from tfpatch.ground.text.starlark.labels import Label

_DOWNLOAD_FAILED = re.compile(
    r"Error downloading|Failed to download|download is disabled|Unknown ?host|No URLs left",
    re.IGNORECASE,
)
_DOWNLOAD_HINT = (
    "A download failed. Check the network and HTTPS_PROXY, or give Bazel a copy after `--`, with "
    "--distdir=DIR or --override_repository=NAME=DIR. `--prebuilt` downloads nothing."
)
_MOST_CAUSES = 3


def explain(label: Label, failures: Iterable[Event], events: Events, errors: Sequence[str]) -> str:
    """Say what went wrong with a target, or with the dep that it needed.

    `failures` are the events in which it ended, and `errors` are all of Bazel's messages.
    """
    causes = []
    for failure in failures:
        if "pattern" in failure["id"]:
            # A macro that fails declares nothing, and Bazel then says only "no such target".
            causes += _errors_in_package_of(label, errors)
        causes.append(failure.get("aborted", {}).get("description", ""))
        for root_cause in events.children(failure):
            causes.append(_describe(root_cause, errors))
    causes = [cause for cause in dict.fromkeys(causes) if cause]
    if not causes:
        causes = _errors_about(label, errors) or list(errors)
    return with_hint(causes[:_MOST_CAUSES])


def with_hint(causes: Sequence[str]) -> str:
    """Join some of Bazel's messages, and say what to do if one is about a download."""
    lines = []
    for cause in causes:
        lines += cause.splitlines()[: 2 * TAIL_LINES]
    if any(_DOWNLOAD_FAILED.search(cause) for cause in causes):
        lines.append(_DOWNLOAD_HINT)
    return "\n".join(lines)


def _describe(root_cause: Event, errors: Sequence[str]) -> str:
    ((kind, subject),) = root_cause["id"].items()
    if kind not in ("actionCompleted", "unconfiguredLabel", "configuredLabel"):
        return ""
    action = root_cause.get("action", {})
    if output := build_events.read_text(action.get("stderr", {})):
        return first_errors(output)
    description = root_cause.get("aborted", {}).get("description")
    description = description or action.get("failureDetail", {}).get("message")
    if description or "label" not in subject:
        return str(description or "")
    # Before Bazel 4, the event names the culprit and only the console says why.
    return "\n".join(_errors_about(Label.parse(subject["label"]), errors)[:1])


def _errors_about(label: Label, errors: Sequence[str]) -> list[str]:
    repository = f"@{label.repository}//" if label.repository else ""
    names = (str(label), f"'{repository}{label.package}'")
    return [error for error in errors if any(name in error for name in names)]


def _errors_in_package_of(label: Label, errors: Sequence[str]) -> list[str]:
    place = re.compile(rf"/{re.escape(label.package)}/BUILD(\.bazel)?(:\d|\", line \d)")
    return [error for error in errors if place.search(error)][:1]
