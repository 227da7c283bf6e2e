"""The list of verbs, and the headings under which `--help` shows them and their options."""

import itertools

import click

# A new verb needs a place here, and a file in verbs/.
_VERBS_BY_HEADING = {
    "Change a checkout": ("apply", "revert", "status", "diff", "list"),
    "Write and test an op": ("new", "adopt", "check", "try", "package"),
    "Build with Bazel": ("targets", "bazel-build", "bazel-test"),
    "Maintain a patch series": ("import", "capture", "rebase", "export"),
    "Work with many releases": ("matrix", "bisect", "checkout", "pins"),
    "Other": ("cache", "demo"),
}
VERBS = tuple(itertools.chain.from_iterable(_VERBS_BY_HEADING.values()))

_OWN_OPTIONS = "Options"
_BARE_PATCH_OPTIONS = "For a bare patch or series"
_SHARED_FLAGS_BY_HEADING = {
    "Which sets": {"--mode", "--patches", "--with"},
    "Which tree": {"--tree", "--release", "--rev", "--pins", "--repository"},
    _BARE_PATCH_OPTIONS: {"--name", "--base", "--strip", "--fuzz", "--nearest"},
    "How to build": {
        "--prebuilt",
        "--scope",
        "--configure",
        "--pip-package",
        "--python",
        "--wheel",
        "--compiler",
        "--no-cuda",
        "--bazel",
    },
    "Bazel's caches": {"--disk-cache", "--remote-cache", "--remote-executor", "--remote-header"},
    "Output": {"--junit", "--summary", "--json-file", "--json", "--help"},
}


def format_verbs(group: click.Group, ctx: click.Context, formatter: click.HelpFormatter) -> None:
    """List the verbs, each with the whole first line of its help, which click would cut short."""
    # One width for all headings keeps the summaries in one column.
    width = max(len(verb) for verb in VERBS)
    for heading, verbs in _VERBS_BY_HEADING.items():
        rows = []
        for verb in verbs:
            command = group.get_command(ctx, verb)
            assert command and command.help
            summary = command.help.splitlines()[0]
            rows.append((verb.ljust(width), summary))
        with formatter.section(heading):
            formatter.write_dl(rows)


def format_options(
    command: click.Command, ctx: click.Context, formatter: click.HelpFormatter
) -> None:
    """List a verb's own options first, and then those that it shares with other verbs."""
    rows_by_heading: dict[str, list[tuple[str, str]]] = {}
    for parameter in command.get_params(ctx):
        row = parameter.get_help_record(ctx)
        if row and isinstance(parameter, click.Option):
            heading = _heading_of(parameter, command)
            rows_by_heading.setdefault(heading, []).append(row)

    for heading in (_OWN_OPTIONS, *_SHARED_FLAGS_BY_HEADING):
        if heading in rows_by_heading:
            with formatter.section(heading):
                formatter.write_dl(rows_by_heading[heading])


def _heading_of(option: click.Option, command: click.Command) -> str:
    # The --scope of `try` chooses tests, and belongs with its other options that do.
    if "--scope" in option.opts and command.name == "try":
        return _OWN_OPTIONS
    for heading, flags in _SHARED_FLAGS_BY_HEADING.items():
        # `import` and `package` have a --name of their own, and take no bare patch.
        if heading == _BARE_PATCH_OPTIONS and not _takes_bare_patches(command):
            continue
        if flags.intersection(option.opts):
            return heading
    return _OWN_OPTIONS


def _takes_bare_patches(command: click.Command) -> bool:
    return any("--nearest" in parameter.opts for parameter in command.params)
