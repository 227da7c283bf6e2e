"""The options of `try` and `package`."""

from dataclasses import dataclass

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
