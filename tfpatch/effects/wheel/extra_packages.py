"""Packages that TensorFlow's own tests import and its wheel does not require.

They are installed into the cache on demand, so the Python that has the wheel stays as it is. Only
known names, and those that a manifest states, are installed: a misspelt import must not fetch a
stranger's package.
"""

import re
import shutil
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path

from tfpatch.effects.wheel import install
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import cache
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.system.say import Say

_PACKAGE_OF_MODULE = {
    "attr": "attrs",
    "dill": "dill",
    "mock": "mock",
    "portpicker": "portpicker",
    "psutil": "psutil",
    "scipy": "scipy",
    "tblib": "tblib",
}
# Many tests ask for scipy with `try_import("scipy.stats")`, and check nothing if it is absent.
_IMPORT = re.compile(rb"""(?:^\s*(?:import|from) |import\w*\(["'])(\w+)""", re.MULTILINE)
# These helpers of the wheel's import portpicker when they are called.
_PICKS_PORTS = re.compile(rb"create_\w*cluster|pick_unused_port|multi_worker_test_base")


def folders_for(sources: Iterable[bytes], wheel: Wheel, say: Say) -> list[str]:
    """Return the folders to add to the end of Python's path, so that these sources can import.

    A package that cannot be installed is left out. A test that needs it is then not run.
    """
    imported: set[str] = set()
    for source in sources:
        imported.update(name.decode() for name in _IMPORT.findall(source))
        if _PICKS_PORTS.search(source):
            imported.add("portpicker")

    site_packages = Path(wheel.package).parents[1]
    folders = []
    for module in sorted(imported & _PACKAGE_OF_MODULE.keys()):
        if (site_packages / module).exists():
            continue
        try:
            folders.append(_installed([_PACKAGE_OF_MODULE[module]], wheel, site_packages, say))
        except EnvironmentFault as fault:
            say(fault.message)
    return folders


def folder_with(requirements: Sequence[str], wheel: Wheel, say: Say) -> str:
    """Install the packages that a manifest states, and return the folder that has them."""
    return _installed(sorted(set(requirements)), wheel, Path(wheel.package).parents[1], say)


def folders_for_pytest(wheel: Wheel, say: Say) -> list[str]:
    """Return the folder to add to the end of Python's path, unless the wheel's has pytest."""
    if (Path(wheel.package).parents[1] / "pytest").exists():
        return []
    return [folder_with(["pytest"], wheel, say)]


def _installed(packages: Sequence[str], wheel: Wheel, site_packages: Path, say: Say) -> str:
    package = " ".join(packages)
    # The wheel's numpy comes first on the path, so the package has to suit that one.
    numpys = metadata.distributions(name="numpy", path=[str(site_packages)])
    constraints = "\n".join(f"numpy=={numpy.version}" for numpy in numpys)

    with cache.reserved(say, "wheels", cache.key(package, wheel.python, constraints)) as place:
        folder = place / "site"
        mark = place / "complete"
        if not mark.exists():
            say(f"installing {package} for the tests, into {place} (once)")
            shutil.rmtree(folder, ignore_errors=True)
            arguments = ["pip", "install", f"--python={wheel.python}", f"--target={folder}"]
            arguments += ["--compile-bytecode", "--constraint=-", *packages]
            install.run_uv(arguments, stdin=constraints, installing=package)
            mark.touch()
        return str(folder)
