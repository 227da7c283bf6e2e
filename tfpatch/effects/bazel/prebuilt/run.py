"""One run of `--prebuilt`."""

from collections.abc import Sequence

from tfpatch.effects.bazel import remote as remotes
from tfpatch.effects.bazel.affected import Affected
from tfpatch.effects.bazel.prebuilt import bazels, prepared
from tfpatch.effects.bazel.prebuilt.prepare import prepare
from tfpatch.effects.bazel.remote import Remote
from tfpatch.effects.results.report import Report
from tfpatch.effects.wheel import install, probe
from tfpatch.ground.system import cache, machine
from tfpatch.model.layout import versions


def run(
    affected: Affected,
    *,
    command: str,
    bazel: str | None,
    python: str | None,
    wheel: str | None,
    remote: Remote,
    arguments: Sequence[str],
    keep_server: bool,
    say: cache.Say,
) -> Report:
    """Build or test the applied sets' own rules, with the wheel for the rest of TensorFlow."""
    machine.require_linux("--prebuilt")
    remote, arguments = remotes.with_arguments(remote, arguments)
    with cache.reserved(say, "prebuilt", cache.key(affected.root)) as place:
        program = bazels.bazel_in(place, bazels.find_bazel(bazel, affected.root))
        try:
            version = bazels.usable_version(program.within(affected.root))
            release = install.parse_release(wheel) if wheel else versions.release(affected.tree)
            probed = probe.probe(python or str(install.python_with(release, say)))
            ready, _ = prepare(affected, program, version, probed, place, say)
            return prepared.build(ready, program, command, arguments, remote)
        finally:
            if not keep_server and (place / "output").exists():
                program.capture("shutdown")
