"""What Bazel itself sees in some packages, under exactly the flags of the build.

`bazel query` reads neither a bazelrc's `build` lines nor most of a build's flags. So it can want
other repositories than the build does, and it makes Bazel load every package again. A build that
stops before its analysis has neither fault, and lists the targets just as well.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from tfpatch.bazel.events import Option
from tfpatch.bazel.runner import NO_FILTERS, Runner
from tfpatch.bazel.tool import Answer, Bazel
from tfpatch.edits.labels import Label

# The options that decide which repositories there are, and how their packages load.
_LOADING_OPTION = re.compile(
    r"(incompatible|experimental|enable|override|inject|repo|repository|lockfile|http)_\w+"
    r"|distdir|deleted_packages|package_path|fetch|registry|vendor_dir|downloader_config"
    r"|credential_helper"
)
_NOT_FOR_QUERIES = re.compile(r".*(build_event|bes_|profile|execution_log|remote_grpc_log).*")


@dataclass(frozen=True, kw_only=True)
class Listing:
    labels: frozenset[Label]  # the rules, other than test suites and those tagged `manual`
    errors: Sequence[str]
    options: Sequence[Option]  # all that the build gets
    users_patterns: Sequence[str]  # the arguments after `--` that are targets rather than flags

    def has_package_of(self, label: Label) -> bool:
        return any(other[:2] == label[:2] for other in self.labels)


def list_packages(runner: Runner, labels: Iterable[Label]) -> Listing:
    """List the targets in the packages of these labels."""
    patterns = sorted({str(label._replace(name="all")) for label in labels})
    events = runner.run_quietly(patterns, "--noanalyze", *NO_FILTERS, doing="asking Bazel for the targets")
    listed = set()
    for event in events.of_kind("pattern"):
        for child in event.get("children", ()):
            if "targetConfigured" in child:
                listed.add(Label.parse(child["targetConfigured"]["label"]))
    users_patterns = events.patterns()
    if users_patterns[: len(patterns)] == patterns:
        users_patterns = users_patterns[len(patterns) :]
    return Listing(
        labels=frozenset(listed),
        errors=events.errors(),
        options=events.options(),
        users_patterns=users_patterns,
    )


def without_users_patterns(runner: Runner, listing: Listing) -> Runner:
    """Keep only the flags among the user's arguments, for the steps that choose their targets."""
    arguments = list(runner.arguments)
    if "--" in arguments:  # all that follows is a pattern, such as `-//tensorflow/lite/...`
        arguments = arguments[: arguments.index("--")]
    arguments.reverse()  # a flag's value can be the same word, and targets usually come last
    for pattern in listing.users_patterns:
        if pattern in arguments:
            arguments.remove(pattern)
    return replace(runner, arguments=arguments[::-1])


def query_as_built(bazel: Bazel, listing: Listing, expression: str, *flags: str) -> Answer:
    """Run a query that sees the repositories which the build sees."""
    accepted = bazel.options_of("query")
    environment = dict(bazel.environment)
    loading_flags = []
    for option in listing.options:
        is_for_loading = _LOADING_OPTION.fullmatch(option.name)
        if option.name in accepted and is_for_loading and not _NOT_FOR_QUERIES.match(option.name):
            loading_flags.append(option.as_flag())
        elif option.name in ("action_env", "repo_env") and "=" in option.value:
            # This is how configure.py hands its answers to repository rules.
            name, _, value = option.value.partition("=")
            environment[name] = value
    return replace(bazel, environment=environment).query(expression, *loading_flags, *flags)
