"""The compiler as a builder of a run: from its description to one shared library."""

import codecs
import os
import re
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tfpatch.effects.addon import cuda, linking, protoc
from tfpatch.effects.addon.objects import Compiled, Compiler
from tfpatch.effects.addon.settings import Settings
from tfpatch.effects.results import logs
from tfpatch.effects.results.report import Result, RunReport, TargetReport
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import cache, machine, progress
from tfpatch.ground.system.say import Say
from tfpatch.model.ops import roles
from tfpatch.plan.run.description import RunDescription

# The folder of a build that holds a copy of each of the sets' files, at its path in the tree.
STAGE = "stage"

_STANDARD_OF_CPP = re.compile(r"--?std=(c|gnu)\+\+")

_CompileJobs = Mapping[str, Callable[[], Compiled]]


@dataclass(frozen=True, kw_only=True)
class Build:
    """A run's description, and what came of compiling it."""

    description: RunDescription
    place: Path  # in the cache; holds the stage and the logs
    library: Path | None  # None if there is no C++, or if it did not build
    gpu_sources: tuple[str, ...] = ()  # those that are in the library

    def locate(self, path: str) -> str:
        """Return the user's own file for a path of the tree, or else the staged one."""
        return self.description.files[path].own_path or str(self.place / STAGE / path)


def build(
    description: RunDescription,
    *,
    wheel: Wheel,
    settings: Settings,
    place: Path,
    report: RunReport,
    say: Say,
) -> Build:
    """Stage the sets' files in `place`, and build the library. What fails goes into the report."""
    try:
        description = protoc.with_generated(description, wheel=wheel, say=say)
    except protoc.ProtocFailure as failure:
        report.problems.append(str(failure))
        return Build(description=description, place=place, library=None)

    gpu_sources = list(description.gpu_sources)
    for path in description.other_sources:
        if roles.language(path) is roles.Language.CUDA:
            gpu_sources.append(path)
        elif path not in (*description.generated.values(), *description.c_sources):
            report.not_covered.append(f"{path}: only a build compiles this kind of file")
            report.missing_changes.append(path)

    toolkit = None
    if settings.cuda and (gpu_sources or _calls_cuda(description)):
        toolkit = cuda.find_toolkit()

    compile_flags = settings.toolchain.flags(wheel, optimised=settings.optimised)
    compile_flags += settings.further_flags
    gpu_link_flags = []
    if toolkit:
        compile_flags += toolkit.host_flags(wheel)
        gpu_link_flags = toolkit.link_flags()

    compiler = Compiler(
        toolchain=settings.toolchain,
        flags=compile_flags,
        stage=place / STAGE,
        files=_stage(description, place / STAGE, optimised=settings.optimised),
        say=say,
        children=machine.Children(),
    )
    jobs = {}
    for path in description.sources:  # XLA kernels take longest, and sort first
        precompile = description.files[path].set_name in settings.precompile
        own_compiler = replace(compiler, flags=compile_flags + description.flags.for_source(path))
        jobs[path] = partial(own_compiler.compile, path, precompile=precompile)
    for path in description.helper_sources:
        helper_flags = flags_for_helper(path, description, wheel=wheel, settings=settings)
        jobs[path] = partial(replace(compiler, flags=helper_flags).compile, path, precompile=False)
    if toolkit:
        nvcc = replace(compiler, toolchain=toolkit.nvcc(), flags=toolkit.nvcc_flags(wheel))
        for path in gpu_sources:
            own_flags = description.flags.for_source(path)
            own_compiler = replace(nvcc, flags=[*nvcc.flags, *own_flags])
            jobs[path] = partial(own_compiler.compile, path, precompile=False)

    objects = []
    gpu_objects = {}
    for path, compiled in in_parallel(jobs, compiler.children).items():
        report_compile(path, compiled, report)
        if compiled.object and path in gpu_sources:
            gpu_objects[path] = compiled.object
        elif compiled.object:
            objects.append(compiled.object)

    linked_gpu_sources = list(gpu_objects)
    if gpu_objects and not wheel.has_cuda:
        linked_gpu_sources = cuda.called_from(objects, gpu_objects)
    for path in gpu_sources:
        if path in linked_gpu_sources:
            objects.append(gpu_objects[path])
        elif path in gpu_objects or not toolkit:
            report.not_covered.append(f"{path}: {_why_not_linked(toolkit, settings)}")

    library = None
    if objects and report.result is not Result.FAILED:
        link_flags = linking.flags(wheel, settings, say) + gpu_link_flags
        try:
            library = linking.link(
                objects,
                link_flags,
                linkopts=description.flags.linkopts,
                settings=settings,
                place=place,
            )
        except linking.LinkFailure as failure:
            report.problems.append(str(failure))
    return Build(
        description=description, place=place, library=library, gpu_sources=tuple(linked_gpu_sources)
    )


def _calls_cuda(description: RunDescription) -> bool:
    cpp_files = filter(roles.is_cpp, description.added)
    return any(cuda.includes_runtime(description.files[path].data) for path in cpp_files)


def flags_for_helper(
    path: str, description: RunDescription, *, wheel: Wheel, settings: Settings
) -> list[str]:
    """Return the flags for one of a run's `helper_sources`."""
    if path in description.generated:
        flags = settings.toolchain.flags(wheel, optimised=settings.optimised)
        return [*flags, *settings.further_flags, "-w"]

    flags = settings.toolchain.c_flags(wheel, optimised=settings.optimised)
    for flag in [*settings.further_flags, *description.flags.for_source(path)]:
        if not _STANDARD_OF_CPP.match(flag):
            flags.append(flag)
    return flags


def _stage(description: RunDescription, stage: Path, *, optimised: bool) -> dict[str, bytes]:
    """Copy the sets' files into the stage, and return the copies' contents.

    The compiler gets copies so that what is hashed is what is compiled, even during a save.
    """
    copies = {}
    for path, file in description.files.items():
        if not roles.is_cpp(path) and path not in description.c_sources:
            copies[path] = file.data
            continue
        # A #line makes messages and frames name the user's file. A package must not hold that name.
        name = path if optimised else description.shown(path)
        copies[path] = as_staged(file.data, name=name)
    stage.mkdir(exist_ok=True)
    cache.mirror(stage, copies)
    return copies


def as_staged(source: bytes, *, name: str) -> bytes:
    """Return the copy of a C++ file that a stage holds. Messages call it `name`."""
    # A byte order mark is allowed only at the very start of a file.
    return _line_directive(name) + source.removeprefix(codecs.BOM_UTF8)


def _line_directive(name: str) -> bytes:
    """Write the directive that makes the next line count as the first of the file `name`."""

    def as_octal(character: re.Match[bytes]) -> bytes:
        return b"\\%03o" % ord(character[0])

    escaped_name = re.sub(rb'["\\\n]', as_octal, os.fsencode(name))
    return b'#line 1 "%s"\n' % escaped_name


def _why_not_linked(toolkit: cuda.Toolkit | None, settings: Settings) -> str:
    """Say how far GPU code got that is not in the library."""
    if not settings.cuda:
        return "left out"
    if not toolkit:
        return "not compiled, for want of nvcc"
    return "compiled, and not linked, since this wheel has no CUDA"


def in_parallel(jobs: _CompileJobs, children: machine.Children) -> dict[str, Compiled]:
    """Run the jobs on all cores. An interrupt ends the compilers that are running."""
    pool = ThreadPoolExecutor(machine.cores())
    try:
        with progress.step("compiling", total=len(jobs)) as step:
            futures = {path: pool.submit(job) for path, job in jobs.items()}
            for _ in as_completed(futures.values()):
                step.advance()
        return {path: future.result() for path, future in futures.items()}
    finally:
        children.stop()
        pool.shutdown(cancel_futures=True)


def report_compile(path: str, compiled: Compiled, report: RunReport) -> None:
    target = TargetReport(label=path, is_test=False, result=Result.BUILT, cached=compiled.is_cached)
    if not compiled.object:
        target.fail("it did not compile")
        target.log_tail = logs.first_errors(compiled.messages)
    elif compiled.messages:
        report.warnings.append(compiled.messages.rstrip())
    report.targets.append(target)
