"""Compiling one file, through the caches of objects and of precompiled headers.

An object is used again only if the compiler would give the same one today. Its key holds what is
known beforehand, and headers.py works out the rest of its inputs.
"""

import contextlib
import functools
import os
import posixpath
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfpatch.effects.addon import headers, preamble, quotes
from tfpatch.effects.addon.headers import HeaderSearch
from tfpatch.effects.addon.toolchain import ADDON_CODE, Toolchain
from tfpatch.ground.system import cache
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.system.inputs import Inputs
from tfpatch.ground.system.locks import locked
from tfpatch.ground.system.machine import Children
from tfpatch.ground.system.records import Record, Remembered
from tfpatch.ground.system.say import Say, say_nothing

_MOST_PRECOMPILED = 16  # each takes up to 1 GB
_PREAMBLE = "preamble.h"
_CLANG_PRECOMPILING = (
    # Without this, each compile instantiates the headers' templates anew.
    "-fpch-instantiate-templates",
    # The records decide whether it still holds, and they allow for a header that was only touched.
    *("-Xclang", "-fno-pch-timestamp"),
)
# How g++ and clang speak of a precompiled header that they refuse.
_REFUSAL_OF_PRECOMPILED = re.compile("precompiled header|PCH file|AST file")


@dataclass(frozen=True, kw_only=True)
class Compiled:
    """What came of compiling one file."""

    object: Path | None  # None where the compiler failed
    messages: str
    is_cached: bool = False


@dataclass(frozen=True, kw_only=True)
class _CompilerRun:
    """One run of the compiler."""

    succeeded: bool
    messages: str


@dataclass(frozen=True, kw_only=True)
class Compiler:
    """A toolchain with its flags, for the files of one stage. Threads may share it."""

    toolchain: Toolchain
    flags: Sequence[str]
    stage: Path
    files: Mapping[str, bytes]  # all that the stage holds
    say: Say
    children: Children
    # Flags that only affect code generation, so that one precompiled header serves with any.
    object_flags: Sequence[str] = ()

    def compile(self, path: str, *, precompile: bool) -> Compiled:
        """Compile a staged file, or find its object in the cache.

        `precompile` allows for precompiling its headers, which pays only if it is compiled again.
        """
        source = self.files[path]
        # With the sets' headers in the key, going back to an earlier version costs no compile.
        own_headers = preamble.own_headers(source, path, self.files)
        key = cache.key(self.toolchain, self.flags, self.object_flags, path, source, own_headers)

        with cache.reserved(self.say, "objects", key) as place:
            output = place / "object.o"
            record = self._record_in(place)
            remembered = record.load()
            if remembered and output.exists():
                return Compiled(object=output, messages=remembered.value, is_cached=True)

            inputs = record.begin()
            run = None
            if precompile:
                run = self._compile_after_precompiled(path, output, inputs)
            if not run:
                self.say(f"compiling {path}")
                run = self._run(path, [*self.object_flags, "-c", path, "-o", str(output)], inputs)
            if not run.succeeded:
                return Compiled(object=None, messages=run.messages)
            # The warnings are kept, so that they show on each run until they are mended.
            record.save(run.messages, inputs)
            return Compiled(object=output, messages=run.messages)

    def _compile_after_precompiled(
        self, path: str, output: Path, inputs: Inputs
    ) -> _CompilerRun | None:
        """Compile the body of a file after its precompiled opening directives.

        Return None where a plain compile serves better. That also reports a header's errors in the
        user's terms.
        """
        # A staged file starts with a #line, which belongs to the body.
        line_directive, _, source = self.files[path].partition(b"\n")
        parts = preamble.split(source)
        if not parts.directives:
            return None

        own_headers = preamble.own_headers(parts.directives, path, self.files)
        # A precompiled header holds absolute paths, so with a set's headers it serves one stage.
        stage = self.stage if own_headers else None
        folder = posixpath.dirname(path)  # headers are looked for there first
        # The headers' contents are not in this key, so that an edit replaces the gigabyte.
        key = cache.key(
            self.toolchain, self.flags, parts.directives, folder, stage, list(own_headers)
        )

        with cache.reserved(self.say, "precompiled", key) as place:
            os.utime(place)  # `_prune` goes by this time
            opening = self._precompile(path, parts.directives, own_headers, place)
            if not opening:
                return None

            self.say(f"compiling {path}")
            if self.toolchain.is_clang:
                arguments = ["-include-pch", str(self._binary_in(place))]
            else:
                # g++ takes the binary that lies beside the header.
                arguments = ["-include", str(place / _PREAMBLE)]
            arguments += [*self.object_flags, "-x", "c++", "-c", "-", "-o", str(output)]
            inputs.include(opening.inputs)
            run = self._run(path, arguments, inputs, stdin=line_directive + b"\n" + parts.body)

            if not run.succeeded and _REFUSAL_OF_PRECOMPILED.search(run.messages):
                self._record_in(place).forget()
                return None
            return _CompilerRun(succeeded=run.succeeded, messages=opening.value + run.messages)

    def _precompile(
        self, path: str, directives: bytes, own_headers: Mapping[str, bytes], place: Path
    ) -> Remembered | None:
        """Make sure that `place` holds these directives precompiled. The value is the warnings.

        Return None if that is not worth its cost yet, or if they do not compile.
        """
        binary = self._binary_in(place)
        headers_key = cache.key(own_headers)
        record = self._record_in(place, key=headers_key)
        remembered = record.load()
        if remembered and binary.exists():
            return remembered

        inputs = record.begin()
        binary.unlink(missing_ok=True)
        if not self._is_worth_precompiling(path, place, headers_key):
            return None

        self.say(f"precompiling the headers of {path} (once)")
        _prune(place.parent)
        header = place / _PREAMBLE
        header.write_bytes(directives)
        arguments = ["-x", "c++-header"]
        if self.toolchain.is_clang:
            arguments += _CLANG_PRECOMPILING
        arguments += [str(header), "-o", str(binary)]
        run = self._run(path, arguments, inputs)
        if not run.succeeded:
            return None
        record.save(run.messages, inputs)
        return Remembered(value=run.messages, inputs=inputs)

    def _is_worth_precompiling(self, path: str, place: Path, headers_key: str) -> bool:
        """Whether to precompile now. This also notes the attempt in `place`.

        With g++ it costs two plain compiles. So it waits for a second compile with the same
        headers, except for a CPU kernel, which is what people edit.
        """
        note = place / "seen"
        last_headers_key = note.read_text() if note.exists() else None
        note.write_text(headers_key)
        if self.toolchain.is_clang:
            return True
        if last_headers_key is None:
            return b"REGISTER_KERNEL_BUILDER" in self.files[path]
        return last_headers_key == headers_key

    def _run(
        self, path: str, arguments: Sequence[str], inputs: Inputs, *, stdin: bytes = b""
    ) -> _CompilerRun:
        """Run the compiler on the file `path` or a part of it, and add what it read to `inputs`."""
        command = [*self.toolchain.command, "-I", str(self.stage)]
        if path not in arguments:
            # A text that is not read from its place needs help to find the headers beside it.
            command += ["-iquote", str(self.stage / posixpath.dirname(path))]
        command += self.flags

        with tempfile.TemporaryDirectory() as scratch:
            make_rule = Path(scratch, "rule")
            command += ["-MD", "-MF", str(make_rule), *arguments]
            compiler = self.children.run(command, folder=self.stage, stdin=stdin)
            messages = quotes.corrected(compiler.output.decode(errors="replace"), self.files)
            if compiler.status:
                return _CompilerRun(succeeded=False, messages=messages)
            listed = headers.listed_in(os.fsdecode(make_rule.read_bytes()))

        # A precompiled header may be pruned, so the object depends on what went into it instead.
        precompiled_folder = str(cache.folder("precompiled"))
        read = [name for name in listed if not name.startswith(precompiled_folder)]
        self._header_search.add_inputs(inputs, source=path, read=read)
        inputs.add([self.toolchain.program])
        for flag in self.flags:
            if flag.startswith("@"):  # a file that holds more flags
                inputs.add([flag.removeprefix("@")])
        return _CompilerRun(succeeded=True, messages=messages)

    @functools.cached_property
    def _header_search(self) -> HeaderSearch:
        return HeaderSearch(command=(*self.toolchain.command, *self.flags), stage=self.stage)

    def _record_in(self, place: Path, *, key: str = "") -> Record:
        return Record(place / "record.json", key=key, root=self.stage, code=ADDON_CODE)

    def _binary_in(self, place: Path) -> Path:
        if self.toolchain.is_clang:
            return place / f"{_PREAMBLE}.pch"
        return place / f"{_PREAMBLE}.gch"


def _prune(folder: Path) -> None:
    """Delete the precompiled headers that were used longest ago, but none that is in use."""
    places = sorted(folder.iterdir(), key=_last_use)
    for place in places[:-_MOST_PRECOMPILED]:
        # Another tfpatch may hold its lock, or may just have pruned it.
        with (
            contextlib.suppress(EnvironmentFault, FileNotFoundError),
            locked(place, say_nothing, patience=0),
        ):
            shutil.rmtree(place, ignore_errors=True)


def _last_use(place: Path) -> int:
    try:
        return place.stat().st_mtime_ns
    except OSError:
        return 0
