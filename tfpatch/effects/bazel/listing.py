"""What Bazel itself sees in some packages, under exactly the flags of the build.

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
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.text.starlark.labels import Label

# The options that decide which repositories there are, and how their packages load.
_LOADING_OPTION = re.compile(
    r"(incompatible|experimental|enable|override|inject|repo|repository|lockfile|http)_\w+"
    r"|distdir|deleted_packages|package_path|fetch|registry|vendor_dir|downloader_config"
    r"|credential_helper"
)
_NOT_FOR_QUERIES = re.compile(r".*(build_event|bes_|profile|execution_log|remote_grpc_log).*")


@dataclass(frozen=True, kw_only=True)
class Listing:
    labels: frozenset[Label] = (
        frozenset()
    )  # rules, other than test suites and those tagged `manual`
    errors: Sequence[str] = ()
    options: Sequence[Option] = ()  # all that the build gets
    patterns: Sequence[str] = ()  # those of the user's arguments that are targets rather than flags

    def has_package_of(self, label: Label) -> bool:
        return any(other[:2] == label[:2] for other in self.labels)

    @property
    def is_for_gpu(self) -> bool:
        return any(option.value in ("TF_NEED_CUDA=1", "TF_NEED_ROCM=1") for option in self.options)


def list_packages(runner: Runner, labels: Iterable[Label]) -> Listing:
    """List the targets in the packages of these labels, with those that the user adds or excludes."""
    packages = sorted({str(label._replace(name="all")) for label in labels})
    unfiltered = replace(runner, arguments=[*runner.arguments, *NO_FILTERS])
    try:
        events = unfiltered.run_quietly(
            packages, "--noanalyze", doing="asking Bazel for the targets"
        )
    except EnvironmentFault as error:
        return Listing(errors=[error.message, *error.problems])

    listed = set()
    for event in events.of_kind("pattern"):
        for child in event.get("children", ()):
            if "targetConfigured" in child:
                listed.add(Label.parse(child["targetConfigured"]["label"]))
    among_arguments = Counter(events.patterns()) - Counter([*packages, *runner.users_patterns])
    return Listing(
        labels=frozenset(listed),
        errors=events.errors(),
        options=events.options(),
        patterns=list(among_arguments.elements()),
    )


def with_patterns_apart(runner: Runner, listing: Listing) -> Runner:
    """Take the user's targets out from among their flags, as only Bazel can tell the two apart."""
    arguments = list(reversed(runner.arguments))  # a flag's value can be the same word, earlier on
    for pattern in listing.patterns:
        if pattern in arguments:
            arguments.remove(pattern)
    patterns = [*listing.patterns, *runner.users_patterns]
    return replace(runner, arguments=arguments[::-1], users_patterns=patterns)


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
