"""Building an add-on's shared library."""

import codecs
import os
import re
import subprocess
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from functools import partial
from pathlib import Path

from tfpatch.effects.addon import toolchain as toolchains
from tfpatch.effects.addon.model import NATIVE, Addon
from tfpatch.effects.addon.objects import Compiled, Compiler
from tfpatch.effects.addon.settings import BUNDLED_FOLDER, TIMEOUT_SECONDS, Settings
from tfpatch.effects.addon.toolchain import Toolchain
from tfpatch.effects.results.report import BUILT, FAILED, TAIL_LINES, Outcome, Report, first_errors
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import cache, machine, progress
from tfpatch.ground.system.errors import EnvironmentFault

_CUDA_FLAGS = (
    "-x",
    "cu",
    "-DGOOGLE_CUDA=1",
    "-DNDEBUG",
    "-O2",
    "--expt-relaxed-constexpr",
    "-Xcompiler",
    "-fPIC",
)
__all__ = ["BUNDLED_FOLDER", "TIMEOUT_SECONDS", "Settings"]  # TRANSITION: use settings


def _staged(addon: Addon, optimised: bool) -> dict[str, bytes]:
    """Return the files to compile: copies, so that what is hashed is what is compiled.

    A #line makes messages and frames name the user's own file. A package must not hold that name.
    """
    files = {}
    for path, source in addon.files.items():
        files[path] = source.data
        if path.endswith(NATIVE):
            name = os.fsencode(path if optimised else addon.shown(path))
            escaped = re.sub(rb'["\\\n]', lambda match: b"\\%03o" % match[0][0], name)
            files[path] = b'#line 1 "%s"\n' % escaped + source.data.removeprefix(codecs.BOM_UTF8)
    return files


def build(
    addon: Addon,
    wheel: Wheel,
    settings: Settings,
    place: Path,
    report: Report,
    say: cache.Say,
) -> Path | None:
    """Stage all files in `place`/stage, and build the library. What fails goes into the report."""
    stage = place / "stage"
    files = _staged(addon, settings.optimised)
    stage.mkdir(exist_ok=True)
    cache.mirror(stage, files)
    toolkit = toolchains.cuda_toolkit() if addon.for_gpu and settings.cuda else None
    flags = settings.toolchain.flags(wheel, settings.optimised)
    linked = list(addon.compiled)
    cuda_libraries = []
    if toolkit and wheel.has_cuda:
        flags += ["-DGOOGLE_CUDA=1", *_cuda_includes(toolkit)]
        linked += addon.for_gpu
        cuda_libraries = [f"-L{toolkit}/lib64", f"-L{toolkit}/lib", "-lcudart_static"]
    for path in addon.for_gpu:
        report.not_covered.append(f"{path}: {_fate_of_gpu_code(toolkit, wheel, settings)}")

    compiler = Compiler(settings.toolchain, flags, stage, files, say, machine.Children())
    jobs = {}
    for path in addon.compiled:  # XLA kernels take longest, and sort first
        precompile = addon.files[path].set_name in settings.precompile
        jobs[path] = partial(compiler.compile, path, precompile=precompile)
    if toolkit:
        nvcc = _nvcc(toolkit, wheel, compiler)
        for path in addon.for_gpu:
            jobs[path] = partial(nvcc.compile, path, precompile=False)

    objects = []
    for path, compiled in _in_parallel(jobs, compiler.children).items():
        _report_compile(path, compiled, report)
        if compiled.object and path in linked:
            objects.append(compiled.object)
    if report.result == FAILED or not objects:
        return None
    link_flags = [*_link_flags(wheel, settings, say), *cuda_libraries]
    return _link(objects, link_flags, settings, place, report)


def _fate_of_gpu_code(toolkit: Path | None, wheel: Wheel, settings: Settings) -> str:
    if not settings.cuda:
        return "left out"
    if not toolkit:
        return "not compiled, for want of nvcc"
    if not wheel.has_cuda:
        return "compiled, and not linked, since this wheel has no CUDA"
    return "compiled and linked; only a test on a GPU runs it"


def _report_compile(path: str, compiled: Compiled, report: Report) -> None:
    outcome = Outcome(path, is_test=False, result=BUILT, cached=compiled.is_cached)
    if not compiled.object:
        outcome.result, outcome.cause = FAILED, "it did not compile"
        outcome.log_tail = first_errors(compiled.messages)
    elif compiled.messages:
        report.warnings.append(compiled.messages.rstrip())
    report.targets.append(outcome)


def _cuda_includes(toolkit: Path) -> list[str]:
    folder = cache.folder("cuda", cache.key(toolkit))
    cache.mirror(folder, {"third_party/gpus/cuda/include": toolkit / "include"})
    return ["-isystem", str(folder), "-isystem", str(toolkit / "include")]


def _nvcc(toolkit: Path, wheel: Wheel, host: Compiler) -> Compiler:
    nvcc = toolchains.find(str(toolkit / "bin/nvcc"))
    includes = [flag for folder in wheel.includes for flag in ("-isystem", folder)]
    flags = [*_CUDA_FLAGS, *wheel.compile_flags, *includes, *_cuda_includes(toolkit)]
    return replace(host, toolchain=nvcc, flags=[*flags, *machine.flags("NVCCFLAGS")])


def _in_parallel(
    jobs: Mapping[str, Callable[[], Compiled]],
    children: machine.Children,
) -> dict[str, Compiled]:
    pool = ThreadPoolExecutor(machine.cores())
    try:
        with progress.step("compiling", total=len(jobs)) as compiling:
            futures = {path: pool.submit(job) for path, job in jobs.items()}
            for _ in as_completed(futures.values()):
                compiling.advance()
        return {path: future.result() for path, future in futures.items()}
    finally:
        children.stop()
        pool.shutdown(cancel_futures=True)


def package_search_path(wheel: Wheel) -> str:
    """Say where a package's library finds others. It lies beside TensorFlow, wherever that is."""
    site = Path(wheel.includes[0]).parents[1]
    folders = [f"$ORIGIN/{BUNDLED_FOLDER}"]
    for library in wheel.libraries:
        folders.append(f"$ORIGIN/../{os.path.relpath(os.path.dirname(library), site)}")
    return ":".join(dict.fromkeys(folders))


def stripped(library: Path) -> Path:
    """Return an optimised library's twin, which has the same addresses and no line numbers."""
    return library.with_suffix(".stripped.so")


def _link_flags(wheel: Wheel, settings: Settings, say: cache.Say) -> list[str]:
    if settings.optimised:
        search_path = package_search_path(wheel)
    else:
        search_path = ":".join(dict.fromkeys(map(os.path.dirname, wheel.libraries)))
    flags = [*settings.toolchain.linker_flags, "-Wl,--no-as-needed"]
    # Without a name of its own, gold may record the path that it writes to.
    flags.append("-Wl,-soname,tfpatch_ops.so")
    for library in wheel.libraries:
        flags.append(_name_only(os.path.basename(library), settings.toolchain, say))
    return [*flags, "-Xlinker", f"-rpath={search_path}", *machine.flags("LDFLAGS")]


def _name_only(name: str, toolchain: Toolchain, say: cache.Say) -> str:
    """Make an empty library to link in place of TensorFlow's. The loader finds the symbols.

    Reading the real ones takes a linker up to four seconds, and lld refuses those of 1.15.
    """
    with cache.reserved(say, "objects", cache.key(toolchain.identity, name)) as place:
        if not (place / name).exists():
            command = [
                *toolchain.command,
                "-shared",
                "-nostdlib",
                "-x",
                "c++",
                os.devnull,
                f"-Wl,-soname,{name}",
            ]
            done = subprocess.run(
                [*command, "-o", place / "linking"],
                capture_output=True,
                text=True,
                errors="replace",
            )
            if done.returncode:
                raise EnvironmentFault(
                    f"{toolchain.command[0]} cannot link",
                    problems=done.stderr.splitlines()[-5:],
                )
            (place / "linking").rename(place / name)
        return str(place / name)


def _link(
    objects: list[Path],
    flags: list[str],
    settings: Settings,
    place: Path,
    report: Report,
) -> Path | None:
    versions = [(path, path.stat().st_mtime_ns) for path in objects]
    library = place / f"ops-{cache.key(versions, flags)}.so"
    # The files that LDFLAGS names may have changed.
    if library.exists() and not machine.flags("LDFLAGS"):
        return library
    for older in place.glob("ops-*.so"):
        older.unlink()
    outputs: dict[Path, list[str]] = {library: []}
    if settings.optimised:  # the twin comes first, so that it is there whenever the library is
        outputs = {stripped(library): ["-Wl,--strip-debug"], **outputs}
    command = [*settings.toolchain.command, "-shared", *map(str, objects)]
    command += ["-o", str(place / "linking"), *flags]
    for output, more in outputs.items():
        with progress.step("linking"):
            done = subprocess.run(
                [*command, *more],
                capture_output=True,
                text=True,
                errors="replace",
            )
        if done.returncode:
            errors = done.stderr.splitlines()[:TAIL_LINES]
            report.problems.append("\n".join(["the library did not link", *errors]))
            return None
        (place / "linking").rename(output)
    return library
