"""The entry point, and the one place where an error becomes a message and an exit status."""

import atexit
import gc
import importlib
import os
import signal
import sys
from typing import NoReturn

import click

from tfpatch.actions.boundary import typed_errors
from tfpatch.cli import headings, output
from tfpatch.cli.headings import VERBS
from tfpatch.cli.verb import split_at_dashes
from tfpatch.ground.system import progress
from tfpatch.ground.system.errors import ExitStatus, TfpatchError, did_you_mean
from tfpatch.ground.system.version import __version__

_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000


class _LazyVerbs(click.Group):
    """A group that imports only the verb that is run, which keeps the quick verbs quick."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(VERBS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        headings.format_verbs(self, ctx, formatter)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in VERBS:
            module_name = cmd_name.replace("-", "_")
            module = importlib.import_module(f"tfpatch.cli.verbs.{module_name}")
            command: click.Command = module.command
            return command

        guess = did_you_mean(cmd_name, VERBS)
        # While the shell asks for completions, a word is unfinished and not wrong.
        if guess and not ctx.resilient_parsing:
            ctx.fail(f"There is no verb {cmd_name!r}{guess}")
        return None


@click.group(
    cls=_LazyVerbs,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="tfpatch")
def tfpatch() -> None:
    """Apply patch sets to a TensorFlow checkout, then build and test them with Bazel.

    \b
    Example, in a TensorFlow checkout:
      tfpatch apply --mode standard
      tfpatch bazel-test --prebuilt
    """


def run(arguments: list[str]) -> int:
    """Run one command, print its result or its error, and return its exit status."""
    # An error in parsing must be printed as JSON too, so this cannot wait for the parser.
    own_arguments, _ = split_at_dashes(arguments)
    wants_json = "--json" in own_arguments

    try:
        with typed_errors(), progress.shown():
            status: int | None = tfpatch.main(arguments, "tfpatch", standalone_mode=False)
    except click.ClickException as error:
        output.usage_error(error, as_json=wants_json)
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        output.say("interrupted")
        return ExitStatus.INTERRUPTED
    except TfpatchError as error:
        return output.error(error, as_json=wants_json)
    return status or ExitStatus.SUCCESS


def main() -> NoReturn:
    """Run the command in `sys.argv` and exit. Settings of the whole process are made only here."""
    _prepare_streams()
    _treat_signals_as_interrupts()
    # Syntax trees have many nodes and no cycles. Collecting them took a third of the time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # Exit handlers run in reverse order, so this comes after all that the command registers.
    quick_exit = _QuickExit()
    atexit.register(quick_exit)

    try:
        status = run(sys.argv[1:])
    except OSError:
        # Not even the error could be written.
        status = ExitStatus.ENVIRONMENT_FAULT

    is_written = _flush_streams()
    if status == ExitStatus.SUCCESS and not is_written:
        status = ExitStatus.ENVIRONMENT_FAULT

    quick_exit.status = status
    sys.exit(status)


class _QuickExit:
    """An exit handler that ends the process before the interpreter frees its objects one by one."""

    status: int | None = None  # None after a crash, which ends in the usual way

    def __call__(self) -> None:
        if self.status is not None:
            os._exit(self.status)


def _treat_signals_as_interrupts() -> None:
    """Let a request to end unwind the stack, so that children are ended as they are on Ctrl-C."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        # A signal that the parent has us ignore, as `nohup` does, stays ignored.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)


def _prepare_streams() -> None:
    """Send a stream that was closed to nowhere, and let the others print any text."""
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        if getattr(sys, name) is None:
            # Left free, its number would go to the next file opened, and children would write
            # into that file.
            _send_to_nowhere(descriptor)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, "w", closefd=False))
        getattr(sys, name).reconfigure(errors="backslashreplace")


def _flush_streams() -> bool:
    """Write out what is buffered, and tell whether all of it could be written."""
    is_written = True
    for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            # Python would try again as it ends, and print a complaint.
            _send_to_nowhere(descriptor)
            is_written = False
    return is_written


def _send_to_nowhere(descriptor: int) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
