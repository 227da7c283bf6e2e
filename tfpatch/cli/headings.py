"""The headings under which `--help` lists the verbs, and each verb's options."""

import click

VERBS_BY_HEADING = {
    "Change a checkout": ("apply", "revert", "status", "diff", "list"),
    "Write and test an op": ("new", "check", "try", "package"),
    "Build with Bazel": ("targets", "bazel-build", "bazel-test"),
    "Maintain a patch series": ("import", "capture", "rebase", "export"),
    "Work with many releases": ("matrix", "bisect", "checkout", "pins"),
    "Other": ("cache", "demo"),
}

_OWN_OPTIONS = "Options"
_SHARED_OPTIONS = {
    "Which sets": ("--mode", "--patches"),
    "Which tree": ("--tree", "--release", "--rev", "--pins", "--repository"),
    "For a bare patch or series": ("--name", "--base", "--strip", "--fuzz", "--nearest"),
    "How to build": (
        *("--prebuilt", "--scope", "--configure", "--pip-package"),
        *("--python", "--wheel", "--compiler", "--no-cuda", "--bazel"),
    ),
    "Bazel's caches": ("--disk-cache", "--remote-cache", "--remote-executor", "--remote-header"),
    "Output": ("--junit", "--summary", "--json-file", "--json", "--help"),
}


class Verb(click.Command):
    """A command that lists its own options first, and then those that it shares with others."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows: dict[str, list[tuple[str, str]]] = {
            heading: [] for heading in (_OWN_OPTIONS, *_SHARED_OPTIONS)
        }
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                rows[self._heading_of(parameter)].append(row)
        for heading, section in rows.items():
            if section:
                with formatter.section(heading):
                    formatter.write_dl(section)

    def _heading_of(self, option: click.Option) -> str:
        # `import` and `package` have a --name of their own, and take no bare patch.
        takes_bare_patches = any("--fuzz" in parameter.opts for parameter in self.params)
        for heading, flags in _SHARED_OPTIONS.items():
            if set(option.opts) & set(flags) and (takes_bare_patches or "--fuzz" not in flags):
                return heading
        return _OWN_OPTIONS


def format_verbs(group: click.Group, ctx: click.Context, formatter: click.HelpFormatter) -> None:
    """List the verbs, each with the whole first line of its help."""
    width = max(len(verb) for verbs in VERBS_BY_HEADING.values() for verb in verbs)
    for heading, verbs in VERBS_BY_HEADING.items():
        rows = []
        for verb in verbs:
            command = group.get_command(ctx, verb)
            assert command and command.help
            rows.append((verb.ljust(width), command.help.splitlines()[0]))
        with formatter.section(heading):
            formatter.write_dl(rows)
