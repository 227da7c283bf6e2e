"""Running Bazel's build and test commands, all with the same flags.

Bazel throws its analysis away when a command's flags differ from the last one's. So every step
of a job goes through one `Runner`, even the steps that only ask a question.
"""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tfpatch.effects.bazel import remote
from tfpatch.effects.bazel.events import Events, error_messages
from tfpatch.effects.bazel.options import RemoteOptions
from tfpatch.effects.bazel.tool import Bazel
from tfpatch.effects.results.report import Command
from tfpatch.ground.system import progress
from tfpatch.ground.system.errors import BadInput, EnvironmentFault
from tfpatch.ground.system.say import Say

# These choose among the targets, and do not change how any is built.
NO_FILTERS = (
    "--build_tag_filters=",
    "--test_tag_filters=",
    "--test_size_filters=",
    "--test_timeout_filters=",
    "--test_lang_filters=",
    "--nobuild_tests_only",
)

_BAD_COMMAND_LINE = 2
# Success, a failed build, a failed test and "no tests were found". The events tell the details.
_STATUSES_WITH_RESULTS = (0, 1, 3, 4)
# More targets than this go into a file, as the command line could grow too long.
_MOST_TARGETS_AS_ARGUMENTS = 500
_FIRST_MAJOR_WITH_PATTERN_FILE = 4


@dataclass(frozen=True, kw_only=True)
class Runner:
    """Runs one job's commands. Get one from `opened`."""

    bazel: Bazel
    verb: Command
    remote_flags: Sequence[str]
    users_flags: Sequence[str]  # they follow ours, and so have the last word
    users_patterns: Sequence[str] = ()  # targets to add to each command, or with `-` to leave out
    say: Say  # gets Bazel's output, where tfpatch does not have the terminal

    @property
    def only_analyses(self) -> bool:
        """Whether the user told Bazel to stop before it builds anything."""
        return "--nobuild" in self.users_flags

    def run(self, patterns: Sequence[str], *flags: str) -> Events:
        """Build or test, and show all that Bazel prints."""
        with tempfile.TemporaryDirectory() as scratch:
            events_file = Path(scratch, "events.json")
            arguments = self._arguments(patterns, flags, events_file=events_file)
            if progress.is_shown():
                status = self.bazel.stream(*arguments)
            else:
                status = self.bazel.relay(*arguments, on_line=self.say)
            return _read_events(events_file, status, unseen_errors=[])

    def run_quietly(
        self,
        patterns: Sequence[str],
        *flags: str,
        doing: str,
        on_message: Callable[[str], None] | None = None,
    ) -> Events:
        """Build or test, and show only that the step is `doing` something."""
        with tempfile.TemporaryDirectory() as scratch:
            events_file = Path(scratch, "events.json")
            arguments = self._arguments(patterns, flags, events_file=events_file)
            process = self.bazel.capture(*arguments, doing=doing, on_message=on_message)
            errors = error_messages(process.stderr) or process.stderr.splitlines()[-5:]
            return _read_events(events_file, process.returncode, unseen_errors=errors)

    def _arguments(
        self, patterns: Sequence[str], flags: Sequence[str], *, events_file: Path
    ) -> list[str]:
        """Return a command's arguments. A long list of targets is written beside `events_file`."""
        verb = self.verb
        if self.only_analyses:
            verb = Command.BUILD  # `bazel test` counts it as an error that it could run nothing

        own_flags = [
            "--keep_going",
            f"--build_event_json_file={events_file}",
            # With a remote cache, the events would otherwise name logs by remote addresses.
            "--nobuild_event_json_file_path_conversion",
            *self.remote_flags,
            *flags,
        ]
        patterns = [*patterns, *self.users_patterns]
        is_long = len(patterns) > _MOST_TARGETS_AS_ARGUMENTS
        if is_long and self.bazel.version().major >= _FIRST_MAJOR_WITH_PATTERN_FILE:
            patterns_file = events_file.with_name("targets")
            patterns_file.write_text("\n".join(patterns))
            own_flags.append(f"--target_pattern_file={patterns_file}")
            patterns = []
        return [verb, *own_flags, *self.users_flags, "--", *patterns]


def _read_events(events_file: Path, status: int, *, unseen_errors: Sequence[str]) -> Events:
    """Read a command's events, or raise if Bazel never got as far as the targets."""
    pointer = "" if unseen_errors else "; its message is above"
    if status == _BAD_COMMAND_LINE:
        message = f"Bazel refused its command line or its workspace{pointer}"
        raise BadInput(message, problems=unseen_errors)
    if status not in _STATUSES_WITH_RESULTS or not events_file.exists():
        message = f"Bazel could not run (status {status}){pointer}"
        raise EnvironmentFault(message, problems=unseen_errors)
    with events_file.open(encoding="utf-8", errors="replace") as lines:
        return Events(lines, status)


@contextmanager
def opened(
    bazel: Bazel,
    verb: Command,
    remote_options: RemoteOptions,
    arguments: Sequence[str],
    *,
    say: Say,
) -> Iterator[Runner]:
    """Make a runner, which can log in to the remote cache until the block ends.

    `arguments` are the user's own for Bazel. Any that follow a `--` among them are targets.
    """
    if any(argument.startswith("--build_event_json_file") for argument in arguments):
        raise BadInput(
            "tfpatch reads --build_event_json_file itself, so that flag cannot be passed on",
            hint="--json and --junit report the whole run, which is several of Bazel's commands.",
        )

    users_flags = arguments
    users_patterns: Sequence[str] = ()
    if "--" in arguments:
        separator = arguments.index("--")
        users_flags = arguments[:separator]
        users_patterns = arguments[separator + 1 :]

    with remote.connected(remote_options, bazel) as connection:
        yield Runner(
            bazel=connection.bazel,
            verb=verb,
            remote_flags=connection.flags,
            users_flags=users_flags,
            users_patterns=users_patterns,
            say=say,
        )
