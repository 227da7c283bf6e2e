"""Saying why a target did not build, from the root causes that Bazel's events name."""

import re
from collections.abc import Iterable, Sequence

from tfpatch.effects.bazel.events import Event, Events, kind_of, read_text
from tfpatch.effects.results import logs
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
# The kinds of event for a command that failed, a target that did not load, and one that did not
# analyse.
_KINDS_OF_ROOT_CAUSE = ("actionCompleted", "unconfiguredLabel", "configuredLabel")


def explain(
    label: Label, *, endings: Iterable[Event], events: Events, errors: Sequence[str]
) -> str:
    """Say what went wrong with a target, or with the dep that it needed.

    `endings` are the events in which the target ended, and `errors` are all of Bazel's messages.
    """
    causes = []
    for ending in endings:
        if kind_of(ending) == "pattern":
            # A macro that fails declares nothing, and Bazel then says only "no such target".
            causes += _errors_in_package_of(label, errors)[:1]
        causes.append(ending.get("aborted", {}).get("description", ""))
        for root_cause in events.children(ending):
            causes.append(_describe(root_cause, errors))

    distinct_causes = [cause for cause in dict.fromkeys(causes) if cause]
    if not distinct_causes:
        distinct_causes = _errors_about(label, errors) or list(errors)
    return with_hint(distinct_causes[:_MOST_CAUSES])


def with_hint(messages: Sequence[str]) -> str:
    """Join some of Bazel's messages, and say what to do if one is about a download."""
    lines = []
    for message in messages:
        lines += message.splitlines()[: logs.ERROR_LINES]
    if any(_DOWNLOAD_FAILED.search(message) for message in messages):
        lines.append(_DOWNLOAD_HINT)
    return "\n".join(lines)


def _describe(root_cause: Event, errors: Sequence[str]) -> str:
    """Return the most exact words that Bazel has for a root cause, or an empty string."""
    kind = kind_of(root_cause)
    if kind not in _KINDS_OF_ROOT_CAUSE:
        return ""

    action = root_cause.get("action", {})
    commands_output = read_text(action.get("stderr", {}))
    if commands_output:
        return logs.first_errors(commands_output)

    description = root_cause.get("aborted", {}).get("description")
    if not description:
        description = action.get("failureDetail", {}).get("message")
    if description:
        return str(description)

    # Before Bazel 4, the event names the culprit and only the console says why.
    culprit = root_cause["id"][kind].get("label")
    if not culprit:
        return ""
    return next(iter(_errors_about(Label.parse(culprit), errors)), "")


def _errors_about(label: Label, errors: Sequence[str]) -> list[str]:
    """Pick the errors that name a target, or its package as in "no such package '@far//a'"."""
    package = label.package
    if label.repository:
        package = f"@{label.repository}//{package}"
    return [error for error in errors if str(label) in error or f"'{package}'" in error]


def _errors_in_package_of(label: Label, errors: Sequence[str]) -> list[str]:
    """Pick the errors that point at a line of the target's BUILD file, directly or in a trace."""
    location = re.compile(rf"/{re.escape(label.package)}/BUILD(\.bazel)?(:\d|\", line \d)")
    return [error for error in errors if location.search(error)]
