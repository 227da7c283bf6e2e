"""An add-on as a wheel that pip installs beside stock TensorFlow, tested as it is installed."""

import json
import keyword
import os
import posixpath
import re
import shutil
import subprocess
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import uv

from tfpatch.effects.addon import archive, bundling, library, model, testing, trial
from tfpatch.effects.addon.bundling import Bundle
from tfpatch.effects.addon.library import Settings
from tfpatch.effects.addon.model import Addon
from tfpatch.effects.addon.testing import Build, Installed, Tester
from tfpatch.effects.addon.worker import Worker
from tfpatch.effects.results.report import BUILT, FAILED, NOT_RUN, Report
from tfpatch.effects.wheel.probe import INSIDE, Wheel
from tfpatch.ground.system import cache, progress
from tfpatch.ground.system.errors import BadInput, EnvironmentFault
from tfpatch.ground.system.files import File
from tfpatch.model.sets.model import PatchSet

_LIBRARY = "_ops.so"
_SOURCES = "sources"


@dataclass(frozen=True, kw_only=True)
class Package:
    file_name: str
    contents: bytes
    bundle: Bundle
    data_files: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Packaging:
    """What came of packaging for one release."""

    report: Report
    package: Package | None = None
    obstacle: str = ""  # why there is no package, where nothing failed

    @property
    def result(self) -> str:
        if self.package:
            return BUILT
        return FAILED if self.report.result == FAILED else NOT_RUN


def import_name(given: str) -> str:
    name = re.sub(r"[-_.]+", "_", given).lower()
    hint = "Give another with --name."
    if name in (*sys.stdlib_module_names, "tensorflow", "keras", "numpy"):
        raise BadInput(
            f"a package named {name} would clash with the module of that name",
            hint=hint,
        )
    if keyword.iskeyword(name) or not re.fullmatch(r"[a-z]([a-z0-9_]*[a-z0-9])?", name):
        raise BadInput(f"{given!r} cannot be the name of a Python package", hint=hint)
    return name


def make(
    name: str,
    sets: Sequence[PatchSet],
    named: Collection[str],
    worker: Worker,
    settings: Settings,
    say: cache.Say,
) -> Packaging:
    """Build the sets' wheel, install it into the cache, and run their tests on that.

    `named` are the sets that were asked for, rather than required.
    """
    no_op = "the sets have no op, or one that cannot be built against this wheel"
    with trial.built(sets, worker.wheel, settings, say) as (report, build):
        if not build or report.result == FAILED:
            return Packaging(report, obstacle="" if build else no_op)
        # An op that is left out would show only for the package's users.
        if not build.library or build.addon.absent_ops:
            Tester(build=build, worker=worker, settings=settings, say=say).run(report)
            return Packaging(report, obstacle="" if report.result == FAILED else no_op)
        with progress.step("building the wheel"):
            stripped = library.stripped(build.library)
            bundle = bundling.bundle(stripped, worker.wheel)
            package = _package(name, sets[-1], build.addon, bundle, worker.wheel)
        for missing in bundle.missing:
            report.problems.append(
                f"the ops link {missing}, which the loader cannot find\n"
                "  Name its folder with -L in LDFLAGS, or in LD_LIBRARY_PATH."
            )
        if bundle.missing:
            return Packaging(report)
        with progress.step("installing the wheel for its tests"):
            installed = _install(name, package, build, worker.wheel)
        tester = Tester(build=build, worker=worker, settings=settings, say=say, installed=installed)
        tester.run(report)
    trial.judge_sets(named, build, report)
    if report.result == FAILED:
        return Packaging(report)
    if report.result == NOT_RUN and build.addon.depend_on_changes:
        obstacle = "the tests depend on changes to existing code, which a package cannot hold"
        return Packaging(report, obstacle=obstacle)
    return Packaging(report, package)


def _package(name: str, main: PatchSet, addon: Addon, bundle: Bundle, wheel: Wheel) -> Package:
    facts = {
        "tensorflow": wheel.version,
        "has_xla": addon.has_xla,
        "needs": bundle.needs,
        "description": testing.description(addon, _LIBRARY, lambda path: f"{_SOURCES}/{path}"),
    }
    graft = (INSIDE / "graft.py").read_bytes()
    graft = graft.replace(b"\nimport wrappers\n", b"\nfrom . import _wrappers as wrappers\n")
    files = {
        "__init__.py": File((INSIDE / "package_init.py").read_bytes()),
        "_graft.py": File(graft),
        "_wrappers.py": File((INSIDE / "wrappers.py").read_bytes()),
        "addon.json": File(json.dumps(facts, indent=1).encode()),
        _LIBRARY: File(bundle.library),
    }
    for library_name, data in bundle.bundled.items():
        files[f"{library.BUNDLED_FOLDER}/{library_name}"] = File(data)
    # Data keeps its place among the modules, which find it from their own paths.
    for path in (*addon.modules, *addon.user_wrappers, *addon.api_defs, *addon.data_files):
        source = addon.files[path]
        files[f"{_SOURCES}/{path}"] = File(source.data, source.mode)
    release = model.release_of(wheel)
    file_name, contents = archive.wheel_file(name, main, release, files, bundle.needs)
    return Package(
        file_name=file_name,
        contents=contents,
        bundle=bundle,
        data_files=addon.data_files,
    )


def _install(name: str, package: Package, build: Build, wheel: Wheel) -> Installed:
    """Install the wheel into a folder of its own, so that the user's Python stays as it is."""
    folder = build.place / "installed"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / package.file_name).write_bytes(package.contents)
    site = folder / "site"
    command = [uv.find_uv_bin(), "pip", "install", "--python", wheel.python, "--target", "site"]
    command += ["--no-deps", "--no-index", "--no-cache", "--no-config", f"./{package.file_name}"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise EnvironmentFault(
            f"cannot install {package.file_name} for its tests",
            problems=done.stderr.strip().splitlines()[-6:],
        )
    working_folder = folder / "stage"
    working_folder.mkdir()
    cache.mirror(working_folder, _files_for_tests(build.addon))
    return Installed(
        name=name,
        site=site,
        library=site / name / _LIBRARY,
        sources=site / name / _SOURCES,
        working_folder=working_folder,
    )


def _files_for_tests(addon: Addon) -> dict[str, bytes]:
    """Choose the data that the tests find in their current folder.

    Data that the package's own code names is not there, since its users will not have it there.
    """
    not_code = {*addon.data_files, *addon.set_of_test}
    code = [source.data for path, source in addon.files.items() if path not in not_code]
    files = {}
    for path in addon.data_files:
        name = os.fsencode(posixpath.basename(path))
        if not any(name in text for text in code):
            files[path] = addon.files[path].data
    return files
