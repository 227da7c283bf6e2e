"""The options of `try` and `package`."""

from dataclasses import dataclass

from tfpatch.effects.addon.sanitizers import Sanitizer
from tfpatch.effects.addon.toolchain import Toolchain

TIMEOUT_SECONDS = 300
# The folder of a package that holds the shared libraries which its ops link.
BUNDLED_FOLDER = "libraries"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to compile the sets, and how long to wait for their tests."""

    toolchain: Toolchain
    # Build for shipping: with -O2, and with none of this machine's paths in the library.
    optimised: bool = False
    # The sets whose files will be edited, which makes it pay to precompile their headers.
    precompile: frozenset[str] = frozenset()
    # Compile GPU code, where nvcc is present.
    cuda: bool = True
    # In seconds, for each test file.
    timeout: int = TIMEOUT_SECONDS

    # The remaining fields are only for `try`.
    sanitizer: Sanitizer | None = None
    # Run the first test that crashes again, under gdb.
    gdb: bool = False
    # Run the sets' benchmarks after their tests. Only a run with no tree does.
    benchmarks: bool = False

    @property
    def further_flags(self) -> list[str]:
        """The compiler's flags for the fields above. They follow the toolchain's, and so win."""
        flags = []
        if self.sanitizer:
            flags += self.sanitizer.compile_flags()
        if self.gdb:
            flags.append("-g2")  # with variables and types
        if self.benchmarks:
            flags.append("-O2")
        return flags

    @property
    def variables(self) -> dict[str, str]:
        """What the environment of a process needs in order to load the sets' library."""
        if not self.sanitizer:
            return {}
        return self.sanitizer.variables()
