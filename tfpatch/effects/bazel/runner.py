"""Running Bazel's build and test commands, all with the same flags.

Bazel throws its analysis away when a command's flags differ from the last one's. So every step
of a job goes through one `Runner`, even the steps that only ask a question.
"""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tfpatch.effects.bazel import events as build_events
from tfpatch.effects.bazel import remote
from tfpatch.effects.bazel.events import Events
from tfpatch.effects.bazel.remote import Remote
from tfpatch.effects.bazel.tool import Bazel
from tfpatch.ground.system.errors import BadInput, EnvironmentFault

# These choose among the targets, and do not change how any is built.
NO_FILTERS = (
    "--build_tag_filters=",
    "--test_tag_filters=",
    "--test_size_filters=",
    "--test_timeout_filters=",
    "--test_lang_filters=",
    "--nobuild_tests_only",
)

_USAGE = 2
_LAST_ORDINARY_STATUS = 4
_MOST_TARGETS_AS_ARGUMENTS = 500


@dataclass(frozen=True, kw_only=True)
class Runner:
    bazel: Bazel
    verb: str  # build or test
    remote_flags: Sequence[str]
    arguments: Sequence[str]  # the user's flags, which follow ours and so have the last word
    users_patterns: Sequence[str] = ()  # targets to add to each command, or with `-` to leave out

    @property
    def only_analyses(self) -> bool:
        return "--nobuild" in self.arguments

    def run(self, patterns: Sequence[str], *flags: str) -> Events:
        """Build or test, with Bazel's own display."""
        with self._command(patterns, flags) as (words, events_file):
            status = self.bazel.stream(*words)
            return _read(events_file, status, errors=[])

    def run_quietly(
        self,
        patterns: Sequence[str],
        *flags: str,
        doing: str,
        on_message: Callable[[str], None] | None = None,
    ) -> Events:
        """Build or test, and show only that the step is `doing` something."""
        with self._command(patterns, flags) as (words, events_file):
            done = self.bazel.capture(*words, doing=doing, on_message=on_message)
            errors = build_events.error_messages(done.stderr) or done.stderr.splitlines()[-5:]
            return _read(events_file, done.returncode, errors=errors)

    @contextmanager
    def _command(
        self, patterns: Sequence[str], flags: Sequence[str]
    ) -> Iterator[tuple[list[str], Path]]:
        patterns = [*patterns, *self.users_patterns]
        # `bazel test` counts it as an error that it could run nothing.
        verb = "build" if self.only_analyses else self.verb
        with tempfile.TemporaryDirectory() as scratch:
            if len(patterns) > _MOST_TARGETS_AS_ARGUMENTS and self.bazel.version().major >= 4:
                Path(scratch, "targets").write_text("\n".join(patterns))
                flags = [*flags, f"--target_pattern_file={scratch}/targets"]
                patterns = []
            events_file = Path(scratch, "events.json")
            event_flags = [
                f"--build_event_json_file={events_file}",
                # With a remote cache, the events would otherwise name logs by remote addresses.
                "--nobuild_event_json_file_path_conversion",
            ]
            words = [verb, "--keep_going", *event_flags, *self.remote_flags, *flags]
            yield [*words, *self.arguments, "--", *patterns], events_file


def _read(events_file: Path, status: int, *, errors: Sequence[str]) -> Events:
    """Read a command's events. `errors` are the messages that the user has not seen."""
    where = "" if errors else "; its message is above"
    if status == _USAGE:
        raise BadInput(f"Bazel refused its command line or its workspace{where}", problems=errors)
    if not 0 <= status <= _LAST_ORDINARY_STATUS or not events_file.exists():
        raise EnvironmentFault(f"Bazel could not run (status {status}){where}", problems=errors)
    with events_file.open(encoding="utf-8", errors="replace") as lines:
        return Events(lines, status)


@contextmanager
def opened(bazel: Bazel, verb: str, settings: Remote, arguments: Sequence[str]) -> Iterator[Runner]:
    """Make a runner, which can log in to the remote cache until the block ends."""
    if any(argument.startswith("--build_event_json_file") for argument in arguments):
        raise BadInput(
            "tfpatch reads --build_event_json_file itself, so that flag cannot be passed on",
            hint="--json and --junit report the whole run, which is several of Bazel's commands.",
        )
    end_of_flags = [*arguments, "--"].index("--")
    with remote.applied(settings, bazel) as (connected, flags):
        yield Runner(
            bazel=connected,
            verb=verb,
            remote_flags=flags,
            arguments=arguments[:end_of_flags],
            users_patterns=arguments[end_of_flags + 1 :],
        )
