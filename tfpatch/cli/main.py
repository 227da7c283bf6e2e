"""The entry point, and the one place where an error becomes a message and an exit status."""

import gc
import importlib
import itertools
import os
import signal
import sys
from typing import NoReturn

import click

from tfpatch import __version__
from tfpatch.cli import headings, output
from tfpatch.ground.system.errors import BadInput, EnvironmentFault, TfpatchError, did_you_mean

VERBS = tuple(itertools.chain(*headings.VERBS_BY_HEADING.values()))
INTERRUPTED = 130


class _Verbs(click.Group):
    """Imports only the verb that is run, which keeps the quick ones quick."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(VERBS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        headings.format_verbs(self, ctx, formatter)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in VERBS:
            if not ctx.resilient_parsing and (guess := did_you_mean(cmd_name, VERBS)):
                ctx.fail(f"There is no verb {cmd_name!r}{guess}")
            return None
        command: click.Command = importlib.import_module(
            f"tfpatch.cli.{cmd_name.replace('-', '_')}"
        ).command
        return command


@click.group(
    cls=_Verbs, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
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
    wants_json = "--json" in arguments[: [*arguments, "--"].index("--")]
    try:
        return tfpatch.main(arguments, "tfpatch", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        if wants_json:
            output.json_error(error.format_message(), error.exit_code)
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        output.say("interrupted")
        return INTERRUPTED
    except TfpatchError as error:
        return output.error(error, wants_json)
    except RecursionError:
        return output.error(
            BadInput("some input is nested too deeply; the limit is about 100 levels"), wants_json
        )
    except MemoryError:
        return output.error(EnvironmentFault("the machine ran out of memory"), wants_json)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return output.error(EnvironmentFault(f"{place}{error.strerror or error}"), wants_json)


def _prepare_streams() -> None:
    """Send a stream that was closed to nowhere, and let the others print any text."""
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        if getattr(sys, name) is None:
            # Left free, its number would go to the next file opened, and children would write there.
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, "w", closefd=False))
        getattr(sys, name).reconfigure(errors="backslashreplace")


def _flush_streams() -> bool:
    """Return whether all output was written. What was not is dropped, or Python would try again."""
    is_written = True
    for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
            is_written = False
    return is_written


def main() -> NoReturn:
    _prepare_streams()
    gc.set_threshold(
        1_000_000
    )  # syntax trees have many nodes and no cycles; collecting took a third of the time
    for number in (signal.SIGTERM, signal.SIGHUP):  # so that children are ended, as after Ctrl-C
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, signal.default_int_handler)
    try:
        status = run(sys.argv[1:])
    except OSError:  # not even the error could be written
        status = EnvironmentFault.exit_status
    if not _flush_streams():
        status = status or EnvironmentFault.exit_status
    gc.freeze()  # or the interpreter would go through them all once more as it ends
    sys.exit(status)
