"""Compiling one file, through caches of objects and of precompiled headers."""

import contextlib
import functools
import json
import os
import posixpath
import re
import shutil
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tfpatch.effects.addon import headers, preamble
from tfpatch.effects.addon.headers import Dependencies, Headers
from tfpatch.effects.addon.toolchain import Toolchain
from tfpatch.ground.system import cache
from tfpatch.ground.system.errors import EnvironmentFault
from tfpatch.ground.system.locks import locked
from tfpatch.ground.system.machine import Children

_MOST_PRECOMPILED = 16  # each takes up to 1 GB
_RECORD = "record.json"
_CLANG_PCH = ("-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp")


@dataclass(frozen=True)
class Compiled:
    object: Path | None  # None where the compiler failed
    messages: str
    is_cached: bool = False


@dataclass(frozen=True)
class _Run:
    """One run of the compiler."""

    is_good: bool
    messages: str
    dependencies: Dependencies = field(default_factory=Dependencies)

    def record(self, place: Path, key: str = "") -> None:
        document = {"key": key, "messages": self.messages, "dependencies": vars(self.dependencies)}
        (place / _RECORD).write_text(json.dumps(document))


@dataclass(frozen=True)
class Compiler:
    toolchain: Toolchain
    flags: Sequence[str]
    stage: Path  # holds `files`
    files: Mapping[str, bytes]
    say: cache.Say
    children: Children

    @functools.cached_property
    def _headers(self) -> Headers:
        return Headers((*self.toolchain.command, *self.flags), self.stage, self.files)

    @functools.cached_property
    def _flags_key(self) -> list[object]:
        """The flags, and the contents of each `@FILE` that holds more of them."""
        key: list[object] = list(self.flags)
        for flag in self.flags:
            if flag.startswith("@"):
                with contextlib.suppress(OSError):  # the compiler reports that
                    key.append((self.stage / flag[1:]).read_bytes())
        return key

    def compile(self, path: str, precompile: bool) -> Compiled:
        data = self.files[path]
        own_headers = preamble.own_headers(data, path, self.files)
        key = cache.key(self.toolchain.identity, self._flags_key, path, data, own_headers)
        with cache.reserved(self.say, "objects", key) as place:
            output = place / "object.o"
            if output.exists() and (earlier := self._recall(place)):
                return Compiled(output, earlier.messages, is_cached=True)
            (place / _RECORD).unlink(missing_ok=True)
            done = self._with_precompiled(path, output) if precompile else None
            if not done:
                self.say(f"compiling {path}")
                done = self._run(path, ["-c", path, "-o", str(output)])
            if not done.is_good:
                return Compiled(None, done.messages)
            done.record(place)
            return Compiled(output, done.messages)

    def _with_precompiled(self, path: str, output: Path) -> _Run | None:
        """Compile the file after its precompiled opening directives.

        Return None where a plain compile serves better. That also reports a header's errors in the
        user's terms.
        """
        marker, _, text = self.files[path].partition(b"\n")
        head, rest = preamble.split(text)
        if not head:
            return None
        own_headers = preamble.own_headers(head, path, self.files)
        stage = self.stage if own_headers else None
        folder = posixpath.dirname(path)  # headers are looked for there first
        identity = self.toolchain.identity
        key = cache.key(identity, self._flags_key, head, folder, stage, list(own_headers))
        with cache.reserved(self.say, "precompiled", key) as place:
            os.utime(place)
            opening = self._precompile(path, head, place, cache.key(own_headers))
            if not opening:
                return None
            self.say(f"compiling {path}")
            if self.toolchain.is_clang:
                arguments = ["-include-pch", str(self._binary_in(place))]
            else:
                arguments = ["-include", str(place / "preamble.h")]
            arguments += ["-x", "c++", "-c", "-", "-o", str(output)]
            done = self._run(path, arguments, marker + b"\n" + rest, opening.dependencies)
            if not done.is_good and re.search(
                "precompiled header|PCH file|AST file",
                done.messages,
            ):
                (place / _RECORD).unlink()
                return None
            dependencies = opening.dependencies.merged(done.dependencies)
            return _Run(done.is_good, opening.messages + done.messages, dependencies)

    def _binary_in(self, place: Path) -> Path:
        return place / f"preamble.h.{'pch' if self.toolchain.is_clang else 'gch'}"

    def _precompile(self, path: str, head: bytes, place: Path, wanted: str) -> _Run | None:
        """Make sure of a precompiled `head`. `wanted` is the key of the sets' headers in it."""
        binary = self._binary_in(place)
        if binary.exists() and (earlier := self._recall(place, wanted)):
            return earlier
        (place / _RECORD).unlink(missing_ok=True)
        binary.unlink(missing_ok=True)
        if not self._is_worth_precompiling(path, place, wanted):
            return None
        self.say(f"precompiling the headers of {path} (once)")
        _prune(place.parent)
        header = place / "preamble.h"
        header.write_bytes(head)
        flags = _CLANG_PCH if self.toolchain.is_clang else ()
        made = self._run(path, ["-x", "c++-header", *flags, str(header), "-o", str(binary)])
        if not made.is_good:
            return None
        made.record(place, wanted)
        return made

    def _is_worth_precompiling(self, path: str, place: Path, wanted: str) -> bool:
        """With g++ it costs two plain compiles. So it waits for a second one with the same headers,
        except for a CPU kernel, which is what people edit."""
        seen = place / "seen"
        earlier = seen.read_text() if seen.exists() else None
        seen.write_text(wanted)
        is_kernel = b"REGISTER_KERNEL_BUILDER" in self.files[path]
        return self.toolchain.is_clang or earlier == wanted or (earlier is None and is_kernel)

    def _run(
        self,
        path: str,
        arguments: Sequence[str],
        stdin: bytes = b"",
        known: Dependencies | None = None,
    ) -> _Run:
        search = ["-I", str(self.stage)]
        if path not in arguments:
            # A text that is not read from its place needs help to find the headers beside it.
            search += ["-iquote", str(self.stage / posixpath.dirname(path))]
        started_ns = time.time_ns()
        with tempfile.TemporaryDirectory() as scratch:
            rule = Path(scratch, "rule")
            command = [*self.toolchain.command, *search, *self.flags, "-MD", "-MF", str(rule)]
            status, output = self.children.run([*command, *arguments], self.stage, stdin)
            messages = output.decode(errors="replace")
            if status:
                return _Run(is_good=False, messages=messages)
            listed = headers.listed_in(os.fsdecode(rule.read_bytes()))
        precompiled = str(cache.folder("precompiled"))
        read = [name for name in listed if not name.startswith(precompiled)]
        dependencies = self._headers.of_compile(path, read, known or Dependencies(), started_ns)
        return _Run(is_good=True, messages=messages, dependencies=dependencies)

    def _recall(self, place: Path, key: str = "") -> _Run | None:
        """Return the run that is recorded there, if it would give the same result today."""
        try:
            document = json.loads((place / _RECORD).read_bytes())
            dependencies = Dependencies(**document["dependencies"])
            if document["key"] == key and self._headers.are_unchanged(dependencies):
                return _Run(is_good=True, messages=document["messages"], dependencies=dependencies)
        except (OSError, ValueError, LookupError):
            pass
        return None


def _last_use(place: Path) -> int:
    try:
        return place.stat().st_mtime_ns
    except OSError:
        return 0


def _prune(folder: Path) -> None:
    for place in sorted(folder.iterdir(), key=_last_use)[:-_MOST_PRECOMPILED]:
        with (
            contextlib.suppress(EnvironmentFault, FileNotFoundError),
            locked(place, lambda _: None, patience=0),
        ):
            shutil.rmtree(place, ignore_errors=True)
