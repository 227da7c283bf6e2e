"""Staging one side of a swap, and compiling and linking its library."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from packaging.version import Version

from tfpatch.effects.addon import library, linking
from tfpatch.effects.addon.library import STAGE
from tfpatch.effects.addon.objects import Compiled, Compiler
from tfpatch.effects.addon.settings import Settings
from tfpatch.effects.results import logs
from tfpatch.effects.swap import gcov
from tfpatch.effects.wheel.probe import Wheel
from tfpatch.ground.system import cache, machine
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.system.say import Say
from tfpatch.model.ops import roles
from tfpatch.model.tree.view import Tree
from tfpatch.plan.run.description import RunDescription
from tfpatch.plan.swap import includes

# tfpatch's own sources, by their paths in a stage.
_REGISTRIES = "tfpatch/registries.cc"
_XLA_REGISTRY = "tfpatch/xla_registry.cc"
_STAND_INS = Path(__file__).parent / "stand_ins"
_SINGLETONS = Path(__file__).with_name("singletons.list")
_HEADER_OF_LLVM = "llvm/ADT/ArrayRef.h"
_FIRST_WITH_PRIORITIES = Version("2.4")
_USES_EXCEPTIONS = re.compile(rb"^[^/\n]*\b(try\s*\{|catch\s*\(|throw\s)", re.MULTILINE)
# Without this the wheel's functions and vtables would win over ours of the same names, and the
# stock code would run in what looks like the new kernel.
OWN_SYMBOLS_FIRST = ("-Wl,-Bsymbolic", "-Xlinker", f"--dynamic-list={_SINGLETONS}")


@dataclass(kw_only=True)
class Stage:
    """A folder that holds files at their paths in the tree."""

    folder: Path
    files: dict[str, bytes] = field(default_factory=dict)

    def add(self, files: Mapping[str, bytes]) -> None:
        """Add or replace files. The first call also removes what an earlier run left."""
        for path, data in files.items():
            if roles.is_cpp(path) or roles.is_c_or_cpp_source(path):
                data = library.as_staged(data, name=path)
            self.files[path] = data
        self.folder.mkdir(parents=True, exist_ok=True)
        cache.mirror(self.folder, self.files)


class Builder:
    """Builds a description in `place`. Making one writes the stage."""

    def __init__(
        self,
        description: RunDescription,
        *,
        tree: Tree,
        wheel: Wheel,
        settings: Settings,
        place: Path,
        say: Say,
    ) -> None:
        self.description = description
        self.wheel = wheel
        self.settings = settings
        self.place = place
        self.say = say
        self.stage = Stage(folder=place / STAGE)
        self.objects: dict[str, Path] = {}
        self.borrowed: list[str] = []  # stock sources that the wheel was built without

        files = {path: file.data for path, file in description.files.items()}
        cpp_files = {path: data for path, data in files.items() if roles.is_cpp(path)}
        for path in self._own_sources:
            cpp_files[path] = (Path(__file__).parent / Path(path).name).read_bytes()
        self.headers = includes.needed_by(cpp_files, tree=tree, wheel=wheel)
        self.stage.add({**self.headers.from_tree, **files, **cpp_files})

    @property
    def sources(self) -> list[str]:
        """The changed, the including and the new sources that go into the library."""
        return [*self.description.swap.sources, *self.description.sources]

    @property
    def library_sources(self) -> list[str]:
        """All that has to be compiled for the library. Only the lines of `sources` are counted."""
        return [*self.sources, *self.description.helper_sources]

    @property
    def measured(self) -> list[str]:
        """The C++ whose lines are counted."""
        new_headers = []
        for path in self.description.added:
            if roles.is_header(path) and path not in self.description.generated:
                new_headers.append(path)
        return [*self.sources, *self.description.swap.headers, *new_headers]

    @property
    def _own_sources(self) -> list[str]:
        if not self.sources:
            return []
        files = self.description.files
        for path in [*self.description.swap.sources, *self.description.swap.headers]:
            if roles.uses_xla(files[path].data):
                return [_REGISTRIES, _XLA_REGISTRY]
        return [_REGISTRIES]

    def compile(self, paths: Sequence[str]) -> dict[str, Compiled]:
        """Compile these staged files on all cores, with tfpatch's own if it is the library."""
        children = machine.Children()
        own_sources = self._own_sources if set(self.sources) <= set(paths) else []
        jobs = {}
        # The longest come first, so that no core idles at the end.
        for path in sorted(paths, key=lambda path: -len(self.stage.files[path])) + own_sources:
            precompile = bool(self.settings.precompile) and path in self.description.edited
            compiler = self.compiler_for(path, children)
            jobs[path] = partial(compiler.compile, path, precompile=precompile)
        if not jobs:
            return {}

        outcomes = library.in_parallel(jobs, children)
        for path, compiled in outcomes.items():
            if compiled.object:
                self.objects[path] = compiled.object
        if all(outcomes[path].object for path in paths):
            self._require_compiled({path: outcomes[path] for path in own_sources})
        return {path: outcomes[path] for path in paths}

    def stage_stock_sources(self, files: Mapping[str, bytes], *, tree: Tree) -> None:
        """Stage more sources of the tree, with the headers that they need."""
        headers = includes.needed_by(files, tree=tree, wheel=self.wheel)
        self.headers.outside_folders = sorted(
            {*self.headers.outside_folders, *headers.outside_folders}
        )
        new_headers = {
            name: data for name, data in headers.from_tree.items() if name not in self.stage.files
        }
        self.stage.add({**new_headers, **files})

    def _require_compiled(self, own_sources: Mapping[str, Compiled]) -> None:
        for compiled in own_sources.values():
            if not compiled.object:
                raise EnvironmentFault(
                    f"tfpatch cannot swap code into TensorFlow {self.wheel.version}",
                    problems=logs.first_errors(compiled.messages).splitlines()[:5],
                )

    def compiler_for(self, path: str, children: machine.Children) -> Compiler:
        """Return the compiler with the flags for one staged file."""
        flags = self.settings.toolchain.flags(self.wheel, optimised=self.settings.optimised)
        if path in (_REGISTRIES, _XLA_REGISTRY):
            is_old = self.wheel.release < _FIRST_WITH_PRIORITIES
            flags += ["-w", "-fno-access-control", f"-DTFPATCH_BEFORE_2_4={int(is_old)}"]
            object_flags: list[str] = []
        elif path in self.description.helper_sources:
            flags = library.flags_for_helper(
                path, self.description, wheel=self.wheel, settings=self.settings
            )
            object_flags = []
        else:
            uses_xla = roles.uses_xla(self.stage.files[path])
            if uses_xla and not self.wheel.outside_folder(_HEADER_OF_LLVM):
                flags += ["-idirafter", str(_STAND_INS)]
            for folder in sorted(self.headers.outside_folders):
                flags += ["-idirafter", folder]
            if path not in self.description.sources:
                flags += self._flags_for_existing(path)
            flags += self.settings.further_flags
            flags += self.description.flags.for_source(path)
            object_flags = gcov.compile_flags(self._measured_in(path))
        if self.settings.optimised:
            flags += self._flags_for_shipping()
            object_flags = []
        return Compiler(
            toolchain=self.settings.toolchain,
            flags=flags,
            object_flags=object_flags,
            stage=self.stage.folder,
            files=self.stage.files,
            say=self.say,
            children=children,
        )

    def _flags_for_shipping(self) -> list[str]:
        flags = ["-DTFPATCH_IS_SHIPPED"]
        # A header's checks hold its __FILE__, which would name a folder of this machine.
        for folder in [*self.wheel.includes, self.stage.folder]:
            flags.append(f"-fmacro-prefix-map={folder}/=")
        return flags

    def _flags_for_existing(self, path: str) -> list[str]:
        # Upstream's files have hundreds of warnings, which would bury an error.
        flags = ["-w"]
        # TensorFlow's build has this flag for all but a few files, and it compiles faster.
        if not _USES_EXCEPTIONS.search(self.stage.files[path]):
            flags.append("-fno-exceptions")
        if roles.is_header(path):
            flags += ["-x", "c++"]
        return flags

    def _measured_in(self, source: str) -> Collection[str]:
        """Leave out the other sources, so that editing one more file compiles no other again."""
        return [source, *filter(roles.is_header, self.measured)]

    def link(self) -> Path | None:
        """Link the library, if there is any C++. Raises LinkFailure."""
        if not self.sources:
            return None
        # registries.cc explains this order.
        order = [*self.description.swap.sources, *self._own_sources, *self.description.sources]
        order += self.description.helper_sources
        order += self.borrowed
        flags = list(OWN_SYMBOLS_FIRST)
        if not self.settings.optimised:
            flags += gcov.LINK_FLAGS
        flags += linking.flags(self.wheel, self.settings, self.say)
        objects = [self.objects[path] for path in order]
        linkopts = self.description.flags.linkopts
        return linking.link(
            objects, flags, linkopts=linkopts, settings=self.settings, place=self.place
        )
