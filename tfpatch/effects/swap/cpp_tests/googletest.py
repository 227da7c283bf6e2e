"""Getting a googletest that suits a wheel, and the header of Google's benchmark library.

conda-forge's binary serves wheels from 2.9 on. Older ones have another `std::string`, so for them
googletest is compiled from Debian's package of its source.
"""

import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tfpatch.effects.addon import toolchain
from tfpatch.effects.wheel import conda
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import cache, progress
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.system.say import Say

# Later builds of googletest need a newer libstdc++ than Debian 12 and Ubuntu 22.04 have.
# headers/benchmark/benchmark.h redefines a private macro of this version of the benchmark library.
_CONDA_VERSIONS = {"gtest": "1.14.0", "benchmark": "1.8.4"}
_OLD_ABI_FLAG = "-D_GLIBCXX_USE_CXX11_ABI=0"
_DEBIAN_PACKAGE = "googletest"
_DEBIAN_FOLDER = "usr/src/googletest"
_OWN_HEADERS = Path(__file__).with_name("headers")


@dataclass(frozen=True, kw_only=True)
class Googletest:
    """What a test needs in order to be built with googletest and gmock."""

    compile_flags: Sequence[str]  # they must precede the wheel's
    link_flags: Sequence[str] = ()
    # Files to compile and link with each test, by their paths in its stage.
    sources: Mapping[str, bytes] = field(default_factory=dict)


def install(wheel: Wheel, say: Say) -> Googletest:
    """Return a googletest for this wheel, installing it on first use. Raises EnvironmentFault."""
    if _OLD_ABI_FLAG in wheel.compile_flags:
        return _from_source(wheel, say)

    prefix = conda.libraries(_CONDA_VERSIONS, say)
    libraries = prefix / "lib"
    return Googletest(
        compile_flags=_searching([prefix / "include"]),
        link_flags=[
            str(libraries / "libgmock.so"),
            str(libraries / "libgtest.so"),
            *("-Xlinker", f"-rpath={libraries}"),
        ],
    )


def _from_source(wheel: Wheel, say: Say) -> Googletest:
    source = _debians_source(wheel, say)
    folders = []
    for project in ("googletest", "googlemock"):
        folders += [source / project / "include", source / project]
    folders.append(conda.libraries(_CONDA_VERSIONS, say) / "include")  # for benchmark.h
    return Googletest(
        compile_flags=_searching(folders),
        sources={
            "tfpatch/gtest.cc": b'#include "src/gtest-all.cc"\n',
            "tfpatch/gmock.cc": b'#include "src/gmock-all.cc"\n',
        },
    )


def _searching(folders: Sequence[Path]) -> list[str]:
    return toolchain.system_includes([str(folder) for folder in (_OWN_HEADERS, *folders)])


def _debians_source(wheel: Wheel, say: Say) -> Path:
    """Find googletest's source where Debian installs it, or else unpack it into the cache."""
    installed = Path("/", _DEBIAN_FOLDER)
    if installed.is_dir():
        return installed

    with cache.reserved(say, "programs", "googletest-source") as folder:
        prefix = folder / "prefix"
        mark = folder / "complete"  # without it, the unpacking was interrupted
        if not mark.exists():
            say(f"unpacking apt's package {_DEBIAN_PACKAGE} into {prefix}")
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                _unpack_debians_package(prefix)
            except (OSError, subprocess.CalledProcessError):
                raise EnvironmentFault(
                    f"TensorFlow {wheel.version} needs googletest's source, which is not in "
                    f"{installed}, and `apt-get download {_DEBIAN_PACKAGE}` did not fetch it"
                ) from None
            mark.touch()
        return prefix / _DEBIAN_FOLDER


def _unpack_debians_package(prefix: Path) -> None:
    """Download the package and unpack it. That installs nothing, so it needs no root."""
    with progress.step("downloading googletest"), tempfile.TemporaryDirectory() as scratch:
        download = ["apt-get", "download", _DEBIAN_PACKAGE]
        subprocess.run(download, cwd=scratch, capture_output=True, check=True)
        unpack = ["dpkg-deb", "--extract", *map(str, Path(scratch).glob("*.deb")), str(prefix)]
        subprocess.run(unpack, capture_output=True, check=True)
