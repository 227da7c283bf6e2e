"""An add-on as a wheel that pip installs beside stock TensorFlow.

What is shipped is what was tested: the tests run on the wheel as it is installed.
"""

import json
import keyword
import os
import posixpath
import re
import shutil
import subprocess
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import uv

from tfpatch.effects.addon import archive, bundling, linking, loading, own_names, trial
from tfpatch.effects.addon.bundling import Bundle
from tfpatch.effects.addon.crashes import PACKAGED_SOURCES
from tfpatch.effects.addon.library import STAGE, Build
from tfpatch.effects.addon.own_names import Layout
from tfpatch.effects.addon.settings import BUNDLED_FOLDER, Settings
from tfpatch.effects.addon.testing import InstalledPackage, Tester
from tfpatch.effects.addon.worker import Worker
from tfpatch.effects.results.report import Result, RunReport
from tfpatch.effects.wheel.probe import INSIDE, Wheel
from tfpatch.ground.system import cache, machine, progress
from tfpatch.ground.system.errors import BadInput, EnvironmentFault
from tfpatch.ground.system.files import File
from tfpatch.ground.system.say import Say
from tfpatch.model.sets.model import PatchSet
from tfpatch.plan.run.description import RunDescription
from tfpatch.plan.run.reasons import Cause

LIBRARY = "_ops.so"
# A name that serves both for `import` and for pip.
_VALID_NAME = re.compile(r"[a-z]([a-z0-9_]*[a-z0-9])?")

_NO_OP = "the sets have no op, or one that cannot be built against this wheel"
_NEEDS_CHANGES = "the tests depend on changes to existing code, which a package cannot hold"
_NOT_LOADED = "the installed Python did not load the ops, so the wheel would not use them"


@dataclass(frozen=True, kw_only=True)
class Package:
    """A wheel that is ready to be written, and what it holds besides code."""

    file_name: str
    contents: bytes
    bundle: Bundle
    data_files: list[str]


@dataclass(frozen=True, kw_only=True)
class Packaging:
    """What came of packaging for one release."""

    report: RunReport
    package: Package | None = None
    obstacle: str = ""  # why there is no package, where nothing failed

    @property
    def result(self) -> Result:
        if self.package:
            return Result.BUILT
        if _has_failed(self.report):
            return Result.FAILED
        return Result.NOT_RUN


def import_name(given: str) -> str:
    """Turn a set's name, or one that the user gives, into the name of a Python package."""
    name = re.sub(r"[-_.]+", "_", given).lower()
    hint = "Give another with --name."
    if name in own_names.TAKEN_NAMES:
        message = f"a package named {name} would clash with the module of that name"
        raise BadInput(message, hint=hint)
    if keyword.iskeyword(name) or not _VALID_NAME.fullmatch(name):
        raise BadInput(f"{given!r} cannot be the name of a Python package", hint=hint)
    return name


def make(
    *,
    name: str,
    sets: Sequence[PatchSet],
    named: Collection[str],
    worker: Worker,
    settings: Settings,
    say: Say,
) -> Packaging:
    """Build the sets' wheel, install it into the cache, and run their tests on that.

    `named` are the sets that were asked for, rather than required. The last set gives the version.
    """
    wheel = worker.wheel
    report = trial.report_on_other_releases(sets, wheel)
    if report:
        return Packaging(report=report, obstacle=_NO_OP)

    with trial.built(sets, wheel=wheel, settings=settings, say=say) as (build, report):
        if _has_failed(report):
            return Packaging(report=report)
        # An op that is left out would show only for the package's users. The tests still run,
        # since a failure says more than "not run".
        if not build.library or build.description.absent_ops:
            Tester(build=build, worker=worker, settings=settings, say=say).run(report)
            if _has_failed(report):
                return Packaging(report=report)
            return Packaging(report=report, obstacle=_NO_OP)

        layout = own_names.lay_out(build.description, name=name)
        if layout.not_shipped:
            paths = ", ".join(layout.not_shipped)
            report.notes.append(f"not in the wheel, since no Python of yours names them: {paths}")
        with progress.step("building the wheel"):
            linkopts = build.description.flags.linkopts
            bundle = bundling.gather(linking.stripped(build.library), wheel, linkopts=linkopts)
            package = _pack(name, sets[-1], build.description, bundle, wheel, layout)
        if bundle.missing:
            report.problems += map(explain_missing_library, bundle.missing)
            return Packaging(report=report)

        with progress.step("installing the wheel for its tests"):
            installed = _install(package, build, wheel, layout)
        tester = Tester(build=build, worker=worker, settings=settings, say=say, package=installed)
        tester.run(report)

    trial.judge_sets(named, build.description, report)
    if _has_failed(report):
        return Packaging(report=report)
    if report.result is Result.NOT_RUN and _has_test_of_changes(build.description):
        return Packaging(report=report, obstacle=_NEEDS_CHANGES)
    if any(test.is_required and test.result is Result.NOT_RUN for test in report.tests):
        return Packaging(report=report, obstacle=_NOT_LOADED)
    return Packaging(report=report, package=package)


def _has_failed(report: RunReport) -> bool:
    return report.result is Result.FAILED


def explain_missing_library(name: str) -> str:
    return (
        f"the ops link {name}, which the loader cannot find\n"
        "  Name its folder with -L in `linkopts` or LDFLAGS, or in LD_LIBRARY_PATH."
    )


def _has_test_of_changes(description: RunDescription) -> bool:
    reasons = description.tests_not_run.values()
    return any(reason.cause is Cause.DEPENDS_ON_CHANGE for reason in reasons)


def _pack(
    name: str,
    main_set: PatchSet,
    description: RunDescription,
    bundle: Bundle,
    wheel: Wheel,
    layout: Layout,
) -> Package:
    """Put the library, the sets' Python and their data into a wheel."""
    files = _loader_files(description, bundle, wheel, layout)
    files[LIBRARY] = File(bundle.library)
    for library_name, data in bundle.bundled.items():
        files[f"{BUNDLED_FOLDER}/{library_name}"] = File(data)

    data_files = []
    for path in description.data_files:
        if description.files[path].set_name not in description.adopted:
            data_files.append(path)
    requirements: list[str] = []
    for adopted in description.adopted.values():
        requirements += adopted.requirements

    shipped_paths = (
        *description.modules,
        *description.user_wrappers,
        *description.api_defs,
        # Data keeps its place among the modules, which find it from their own paths.
        *data_files,
    )
    for path in shipped_paths:
        file = description.files[path]
        files[packaged_path(path)] = File(file.data, file.mode)

    wheel_file = archive.wheel_file(
        name=name,
        main_set=main_set,
        release=wheel.release,
        files=files,
        needed_libraries=bundle.needs,
        package=layout.loader,
        other_files=layout.shipped,
        requirements=requirements,
    )
    return Package(
        file_name=wheel_file.name,
        contents=wheel_file.contents,
        bundle=bundle,
        data_files=[*data_files, *layout.data_files],
    )


def _loader_files(
    description: RunDescription, bundle: Bundle, wheel: Wheel, layout: Layout
) -> dict[str, File]:
    """Return the files that graft the ops onto TensorFlow when the package is imported."""
    facts: dict[str, object] = {
        "tensorflow": wheel.version,
        "has_xla": description.has_xla,
        "needs": bundle.needs,
        "description": loading.graft_document(description, library=LIBRARY, locate=packaged_path),
    }
    files = {}
    if description.adopted:
        facts["adopted"] = layout.grafted
        files["_adopted.py"] = File((INSIDE / "adopted.py").read_bytes())

    # Elsewhere graft.py runs as a script's neighbour. Here it is a module of a package.
    graft = (INSIDE / "graft.py").read_bytes()
    graft = graft.replace(b"\nimport wrappers\n", b"\nfrom . import _wrappers as wrappers\n")
    return {
        **files,
        "__init__.py": File((INSIDE / "package_init.py").read_bytes()),
        "_graft.py": File(graft),
        "_wrappers.py": File((INSIDE / "wrappers.py").read_bytes()),
        "addon.json": File(json.dumps(facts, indent=1).encode()),
    }


def packaged_path(path: str) -> str:
    return f"{PACKAGED_SOURCES}/{path}"


def install(package: Package, wheel: Wheel, *, folder: Path) -> Path:
    """Install a package below `folder`, and not for the user's Python. Return where it went."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / package.file_name).write_bytes(package.contents)

    command = [uv.find_uv_bin(), "pip", "install", "--python", wheel.python, "--target", "site"]
    command += ["--no-deps", "--no-index", "--no-cache", "--no-config", f"./{package.file_name}"]
    installer = subprocess.run(
        command,
        cwd=folder,
        env=machine.environment(),
        capture_output=True,
        text=True,
        errors="replace",
    )
    if installer.returncode:
        raise EnvironmentFault(
            f"cannot install {package.file_name} for its tests",
            problems=installer.stderr.strip().splitlines()[-6:],
        )
    return folder / "site"


def _install(package: Package, build: Build, wheel: Wheel, layout: Layout) -> InstalledPackage:
    """Install the wheel, and make the folder in which its tests run."""
    folder = build.place / "installed"
    site = install(package, wheel, folder=folder)
    for path, file in layout.for_tests.items():
        (site / path).parent.mkdir(parents=True, exist_ok=True)
        (site / path).write_bytes(file.data)

    name = layout.loader
    working_folder = folder / STAGE
    working_folder.mkdir()
    cache.mirror(working_folder, _data_for_tests(build.description))
    return InstalledPackage(
        name=name,
        site=site,
        library=site / name / LIBRARY,
        sources=site / name / PACKAGED_SOURCES,
        working_folder=working_folder,
        own_places=layout.places,
    )


def _data_for_tests(description: RunDescription) -> dict[str, bytes]:
    """Choose the data that the tests find in their current folder.

    Data that the package's own code names is not there, since its users will not have it there.
    """
    shipped_code = []
    for path, file in description.files.items():
        if path not in description.data_files and path not in description.tests:
            shipped_code.append(file.data)

    data = {}
    for path in description.data_files:
        name = os.fsencode(posixpath.basename(path))
        if not any(name in code for code in shipped_code):
            data[path] = description.files[path].data
    return data
