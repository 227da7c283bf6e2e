"""Asking Bazel what it sees in some packages, under exactly the flags of the build.

`bazel query` reads neither a bazelrc's `build` lines nor most of a build's flags. So it can want
other repositories than the build does, and it makes Bazel load every package again. A build that
stops before its analysis has neither fault, and lists the targets just as well.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from tfpatch.effects.bazel.events import Option
from tfpatch.effects.bazel.runner import NO_FILTERS, Runner
from tfpatch.effects.bazel.tool import Answer, Bazel
from tfpatch.ground.system.errors import EnvironmentFault, lines_of
from tfpatch.ground.text.starlark.labels import Label

# The options that decide which repositories there are, and how their packages load.
_LOADING_OPTION = re.compile(
    r"(incompatible|experimental|enable|override|inject|repo|repository|lockfile|http)_\w+"
    r"|distdir|deleted_packages|package_path|fetch|registry|vendor_dir|downloader_config"
    r"|credential_helper"
)
# Some `experimental_` options only say where to report on the build.
_REPORTING_OPTION = re.compile(r"build_event|bes_|profile|execution_log|remote_grpc_log")
# These are how configure.py hands its answers to repository rules.
_ENVIRONMENT_OPTIONS = ("action_env", "repo_env")
_ANSWERS_FOR_A_GPU = ("TF_NEED_CUDA=1", "TF_NEED_ROCM=1")


@dataclass(frozen=True, kw_only=True)
class Listing:
    """What Bazel said of some packages, and of the command line that it was given."""

    # The packages' rules, other than test suites and those tagged `manual`.
    labels: frozenset[Label] = frozenset()
    errors: Sequence[str] = ()
    # Every option that the build gets, from any source.
    options: Sequence[Option] = ()
    # The words that stood among the user's flags, and that Bazel took for targets.
    patterns_among_flags: Sequence[str] = ()

    def has_package_of(self, label: Label) -> bool:
        """Return whether Bazel listed any rule in the label's package."""
        packages = {(listed.repository, listed.package) for listed in self.labels}
        return (label.repository, label.package) in packages

    @property
    def is_for_gpu(self) -> bool:
        """Whether the tree is configured for a GPU."""
        return any(option.value in _ANSWERS_FOR_A_GPU for option in self.options)


def list_packages(runner: Runner, labels: Iterable[Label]) -> Listing:
    """List the rules in these labels' packages. The user's patterns add to them, or exclude some.

    If Bazel cannot run, the listing has only the errors.
    """
    wildcards = sorted({str(label._replace(name="all")) for label in labels})
    # Here the user's own filters must not hide a rule, so ours come after them.
    unfiltered = replace(runner, users_flags=[*runner.users_flags, *NO_FILTERS])
    try:
        events = unfiltered.run_quietly(
            wildcards, "--noanalyze", doing="asking Bazel for the targets"
        )
    except EnvironmentFault as error:
        return Listing(errors=lines_of(error))

    known_patterns = Counter([*wildcards, *runner.users_patterns])
    other_patterns = Counter(events.patterns()) - known_patterns
    return Listing(
        labels=frozenset(events.chosen_targets()),
        errors=events.errors(),
        options=events.options(),
        patterns_among_flags=list(other_patterns.elements()),
    )


def with_patterns_apart(runner: Runner, listing: Listing) -> Runner:
    """Move the user's targets from among their flags to their patterns.

    Only Bazel can tell the two apart, as in `--config opt` and `--subcommands opt`.
    """
    # The last occurrence goes, since a flag's value can be the same word, earlier on.
    flags = list(reversed(runner.users_flags))
    for pattern in listing.patterns_among_flags:
        if pattern in flags:
            flags.remove(pattern)
    flags.reverse()

    patterns = [*listing.patterns_among_flags, *runner.users_patterns]
    return replace(runner, users_flags=flags, users_patterns=patterns)


def query_as_built(bazel: Bazel, listing: Listing, expression: str, *flags: str) -> Answer:
    """Run a query that sees the repositories which the build sees."""
    accepted_options = bazel.options_of("query")
    environment = dict(bazel.environment)
    loading_flags = []
    for option in listing.options:
        if option.name in accepted_options and _is_for_loading(option):
            loading_flags.append(option.as_flag())
        elif option.name in _ENVIRONMENT_OPTIONS and "=" in option.value:
            # A query does not take the option, but repository rules read the variable too.
            name, _, value = option.value.partition("=")
            environment[name] = value

    as_built = replace(bazel, environment=environment)
    return as_built.query(expression, *loading_flags, *flags)


def _is_for_loading(option: Option) -> bool:
    if _REPORTING_OPTION.search(option.name):
        return False
    return bool(_LOADING_OPTION.fullmatch(option.name))
