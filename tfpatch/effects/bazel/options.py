"""The options of a build or a test with Bazel. Nothing slow is imported here."""

from enum import StrEnum
from pathlib import Path

from tfpatch.ground.system.frozen import frozen


class Scope(StrEnum):
    """How far from the sets a full build goes. Each scope includes the one before it."""

    COMPILE = "compile"  # the libraries that compile the sets' own C++
    OWN = "own"  # the rules that the sets touch, and the tests nearest to them
    UPSTREAM = "upstream"  # TensorFlow's own tests that a new op can break
    ALL = "all"  # every reverse dependency


@frozen
class RemoteOptions:
    """Bazel's own caches, and remote execution. The fields are named after Bazel's flags.

    An address may hold a login, as in `https://USER:PASSWORD@HOST`. Logins and headers are kept
    off Bazel's command line, which it logs.
    """

    disk_cache: Path | None = None
    remote_cache: str | None = None
    remote_executor: str | None = None
    remote_header: tuple[str, ...] = ()  # each is NAME=VALUE


@frozen
class BuildOptions:
    """How to build or test the applied sets."""

    # Build only the sets' own rules, and let the pip wheel stand in for the rest.
    prebuilt: bool = False
    # The program to run. The default is bazelisk or Bazel on PATH.
    bazel: str | None = None
    # In a prebuilt run, a Python that has TensorFlow. With `configure`, the one to build for.
    python: str | None = None
    remote: RemoteOptions = RemoteOptions()
    # Flags and target patterns to pass on to Bazel.
    arguments: tuple[str, ...] = ()
    # Leave Bazel's server running, so that the next run keeps its analysis.
    keep_server: bool = True

    # The next option is for a prebuilt run only: the wheel's release. The default is the tree's.
    wheel: str | None = None

    # The remaining options are for a full build only.
    scope: Scope = Scope.OWN
    pip_package: bool = False  # also build the pip package's target
    configure: bool = False  # first run the tree's configure.py, for a CPU
    python_version: str | None = None  # the version to configure for, if `python` names none
    bazel_version: str | None = None  # the version for bazelisk to run
