"""Building an add-on's shared library."""

import codecs
import os
import subprocess
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from tfpatch import cache, machine
from tfpatch.addon import toolchain as toolchains
from tfpatch.addon.model import Addon
from tfpatch.addon.objects import Compiled, Compiler
from tfpatch.addon.toolchain import Toolchain
from tfpatch.errors import EnvironmentFault
from tfpatch.results.report import BUILT, FAILED, TAIL_LINES, Outcome, Report, first_errors
from tfpatch.wheel.probe import Wheel

_NATIVE = (".cc", ".cpp", ".h", ".hpp", ".inc", ".cuh")
_CUDA_FLAGS = ("-x", "cu", "-DGOOGLE_CUDA=1", "-DNDEBUG", "-O2", "--expt-relaxed-constexpr", "-Xcompiler", "-fPIC")
_PROGRESS_SECONDS = 10
TIMEOUT_SECONDS = 300


@dataclass(frozen=True)
class Settings:
    toolchain: Toolchain
    optimised: bool = False
    precompile: frozenset[str] = field(default_factory=frozenset)  # the sets whose files will be edited
    cuda: bool = True
    timeout: int = TIMEOUT_SECONDS  # for each test file


def _staged(addon: Addon, optimised: bool) -> dict[str, bytes]:
    """Copies, so that what is hashed is what is compiled. A #line makes messages name the user's own file."""
    files = {}
    for path, source in addon.files.items():
        name = os.fsencode(path if optimised else addon.shown(path))
        marker = b'#line 1 "%s"\n' % b"".join(b"\\%03o" % c if c in b'"\\\n' else bytes([c]) for c in name)
        files[path] = marker + source.data.removeprefix(codecs.BOM_UTF8) if path.endswith(_NATIVE) else source.data
    return files


def build(addon: Addon, wheel: Wheel, settings: Settings, place: Path, report: Report, say: cache.Say) -> Path | None:
    """Stages all files in `place`/stage. What fails is added to the report."""
    stage, files = place / "stage", _staged(addon, settings.optimised)
    stage.mkdir(exist_ok=True)
    cache.mirror(stage, files)
    toolkit = toolchains.cuda_toolkit() if addon.for_gpu and settings.cuda else None
    links_cuda = bool(toolkit and wheel.has_cuda)
    flags = settings.toolchain.flags(wheel, settings.optimised)
    flags += ["-DGOOGLE_CUDA=1", *_cuda_includes(toolkit)] if toolkit and links_cuda else []
    compiler = Compiler(settings.toolchain, flags, stage, files, say, machine.Children())
    jobs = {  # XLA kernels take longest, and sort first
        path: partial(compiler.compile, path, addon.files[path].set_name in settings.precompile)
        for path in addon.compiled
    }
    if toolkit:
        jobs |= {path: partial(_nvcc(toolkit, wheel, compiler).compile, path, False) for path in addon.for_gpu}
    why = "compiled, and not linked, since this wheel has no CUDA" if toolkit else "not compiled, for want of nvcc"
    why = "compiled and linked; only a test on a GPU runs it" if links_cuda else why if settings.cuda else "left out"
    report.not_covered += [f"{path}: {why}" for path in addon.for_gpu]
    results = _in_parallel(jobs, compiler.children, say)
    for path, result in results.items():
        outcome = Outcome(path, False, BUILT, cached=result.is_cached)
        if not result.object:
            outcome.result, outcome.cause, outcome.log_tail = (
                FAILED,
                "it did not compile",
                first_errors(result.messages),
            )
        elif result.messages:
            report.warnings.append(result.messages.rstrip())
        report.targets.append(outcome)
    objects = [r.object for path, r in results.items() if r.object and (links_cuda or path not in addon.for_gpu)]
    if report.result == FAILED or not objects:
        return None
    more = [f"-L{toolkit}/lib64", f"-L{toolkit}/lib", "-lcudart_static"] if links_cuda else []
    return _link(objects, [*_link_flags(wheel, settings, say), *more], settings.toolchain, place, report)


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
    jobs: Mapping[str, Callable[[], Compiled]], children: machine.Children, say: cache.Say
) -> dict[str, Compiled]:
    started = time.monotonic()
    pool = ThreadPoolExecutor(machine.cores())
    try:
        futures = {path: pool.submit(job) for path, job in jobs.items()}
        while left := wait(futures.values(), _PROGRESS_SECONDS).not_done:
            say(f"{len(jobs) - len(left)} of {len(jobs)} files compiled after {time.monotonic() - started:.0f} s")
        return {path: future.result() for path, future in futures.items()}
    finally:
        children.stop()
        pool.shutdown(cancel_futures=True)


def _link_flags(wheel: Wheel, settings: Settings, say: cache.Say) -> list[str]:
    folders = dict.fromkeys(map(os.path.dirname, wheel.libraries))
    if settings.optimised:  # a package lies beside TensorFlow, wherever that is
        site = Path(wheel.includes[0]).parents[1]
        folders = dict.fromkeys(f"$ORIGIN/../{os.path.relpath(folder, site)}" for folder in folders)
    names = (_name_only(os.path.basename(library), settings.toolchain, say) for library in wheel.libraries)
    search = [word for folder in folders for word in ("-Xlinker", f"-rpath={folder}")]
    own = machine.flags("LDFLAGS")
    return [*settings.toolchain.linker_flags, "-Wl,--no-as-needed", *names, *search, *own]


def _name_only(name: str, toolchain: Toolchain, say: cache.Say) -> str:
    """An empty library to link in place of TensorFlow's, whose symbols are looked up at load time anyway.

    Reading the real ones takes a linker up to four seconds, and lld refuses those of 1.15.
    """
    with cache.reserved(say, "objects", cache.key(toolchain.identity, name)) as place:
        if not (place / name).exists():
            command = [*toolchain.command, "-shared", "-nostdlib", "-x", "c++", os.devnull, f"-Wl,-soname,{name}"]
            done = subprocess.run([*command, "-o", place / "linking"], capture_output=True, text=True, errors="replace")
            if done.returncode:
                raise EnvironmentFault(f"{toolchain.command[0]} cannot link", problems=done.stderr.splitlines()[-5:])
            (place / "linking").rename(place / name)
        return str(place / name)


def _link(objects: list[Path], flags: list[str], toolchain: Toolchain, place: Path, report: Report) -> Path | None:
    library = place / f"ops-{cache.key([(path, path.stat().st_mtime_ns) for path in objects], flags)}.so"
    if not library.exists() or machine.flags("LDFLAGS"):  # the files that those name may have changed
        for older in place.glob("ops-*.so"):
            older.unlink()
        command = [*toolchain.command, "-shared", *map(str, objects), "-o", str(place / "linking"), *flags]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            report.problems.append("\n".join(["the library did not link", *done.stderr.splitlines()[:TAIL_LINES]]))
            return None
        (place / "linking").rename(library)
    return library
