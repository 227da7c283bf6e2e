"""Compiling one file, through caches of objects and of precompiled headers that go by content."""

import contextlib
import json
import os
import posixpath
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tfpatch import cache
from tfpatch.addon import preamble
from tfpatch.addon.toolchain import Toolchain
from tfpatch.errors import EnvironmentFault
from tfpatch.locks import locked
from tfpatch.machine import Children

_MOST_PRECOMPILED = 16  # each takes up to 1 GB
_RECORD = "record.json"
_CLANG_PCH = ("-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp")


@dataclass(frozen=True)
class Compiled:
    object: Path | None  # None where the compiler failed
    messages: str
    is_cached: bool = False


@dataclass(frozen=True)
class Compiler:
    toolchain: Toolchain
    flags: Sequence[str]
    stage: Path  # holds `files`
    files: Mapping[str, bytes]
    say: cache.Say
    children: Children

    def compile(self, path: str, precompile: bool) -> Compiled:
        data = self.files[path]
        key = cache.key(self.toolchain.identity, self.flags, data, preamble.own_headers(data, path, self.files))
        with cache.reserved(self.say, "objects", key) as place:
            output = place / "object.o"
            if (record := self._valid_record(place)) and output.exists():
                return Compiled(output, record["messages"], is_cached=True)
            (place / _RECORD).unlink(missing_ok=True)
            done = precompile and self._with_precompiled(path, output)
            if not done:
                self.say(f"compiling {path}")
                done = self._run(path, ["-c", path, "-o", str(output)])
            if done.is_good:
                (place / _RECORD).write_text(json.dumps({"messages": done.messages, "stamps": done.stamps}))
            return Compiled(output if done.is_good else None, done.messages)

    def _with_precompiled(self, path: str, output: Path) -> "_Run | None":
        """None where a plain compile serves better. That also reports a header's errors in the user's terms."""
        marker, _, text = self.files[path].partition(b"\n")
        head, rest = preamble.split(text)
        if not head:
            return None
        headers = preamble.own_headers(head, path, self.files)
        key = cache.key(self.toolchain.identity, self.flags, head, self.stage if headers else None, list(headers))
        with cache.reserved(self.say, "precompiled", key) as place:
            os.utime(place)
            header, wanted = place / "preamble.h", cache.key(headers)
            binary = place / f"preamble.h.{'pch' if self.toolchain.is_clang else 'gch'}"
            record = self._valid_record(place)
            if not (record and record["headers"] == wanted and binary.exists()):
                (place / _RECORD).unlink(missing_ok=True)
                binary.unlink(missing_ok=True)
                if not self._is_worth_precompiling(path, place, wanted):
                    return None
                self.say(f"precompiling the headers of {path} (once)")
                _prune(place.parent)
                header.write_bytes(head)
                flags = _CLANG_PCH if self.toolchain.is_clang else ()
                made = self._run(path, ["-x", "c++-header", *flags, str(header), "-o", str(binary)])
                if not made.is_good:
                    return None
                record = {"messages": made.messages, "stamps": made.stamps, "headers": wanted}
                (place / _RECORD).write_text(json.dumps(record))
            self.say(f"compiling {path}")
            use = ["-include-pch", str(binary)] if self.toolchain.is_clang else ["-include", str(header)]
            done = self._run(path, [*use, "-x", "c++", "-c", "-", "-o", str(output)], marker + b"\n" + rest)
            if not done.is_good and re.search("precompiled header|PCH file|AST file", done.messages):
                (place / _RECORD).unlink()
                return None
            return _Run(done.is_good, record["messages"] + done.messages, {**record["stamps"], **done.stamps})

    def _is_worth_precompiling(self, path: str, place: Path, wanted: str) -> bool:
        """With g++ it costs two plain compiles. So it waits for a second one with the same headers,
        except for a CPU kernel, which is what people edit."""
        seen = place / "seen"
        earlier = seen.read_text() if seen.exists() else None
        seen.write_text(wanted)
        is_kernel = b"REGISTER_KERNEL_BUILDER" in self.files[path]
        return self.toolchain.is_clang or earlier == wanted or (earlier is None and is_kernel)

    def _run(self, path: str, arguments: Sequence[str], stdin: bytes = b"") -> "_Run":
        # A text that is not read from its place needs help to find the headers beside it.
        beside = [] if path in arguments else ["-iquote", str(self.stage / posixpath.dirname(path))]
        search = [*beside, "-I", str(self.stage)]
        with tempfile.NamedTemporaryFile("r", encoding="utf-8", errors="surrogateescape") as listing:
            command = [*self.toolchain.command, *search, *self.flags, "-MD", "-MF", listing.name, *arguments]
            status, messages = self.children.run(command, self.stage, stdin)
            rule = "" if status else Path(listing.name).read_text("utf-8", "surrogateescape")
            Path(listing.name).touch()  # a compiler that fails removes it
        words = (re.sub(r"\\(.)", r"\1", word) for word in re.findall(r"(?:\\.|[^\s\\])+", rule.partition(": ")[2]))
        stage, precompiled = f"{self.stage}/", str(cache.folder("precompiled"))
        read = (os.path.normpath(os.path.join(stage, word)).removeprefix(stage) for word in words)
        stamps = {name: self._stamp(name) for name in read if not name.startswith(precompiled) and name != path}
        return _Run(not status, messages.decode(errors="replace"), stamps)

    def _stamp(self, name: str) -> object:
        """The sets' own files go by content, and others by time."""
        return _time(name) if name.startswith("/") else cache.key(self.files.get(name))

    def _valid_record(self, place: Path) -> dict[str, Any] | None:
        """The key holds the headers that reading the source finds. This goes by those that the compiler read."""
        try:
            record = json.loads((place / _RECORD).read_bytes())
            return dict(record) if all(self._stamp(name) == s for name, s in record["stamps"].items()) else None
        except (OSError, ValueError, LookupError):
            return None


@dataclass(frozen=True)
class _Run:
    is_good: bool
    messages: str
    stamps: dict[str, object]  # of each header


def _time(path: str) -> int:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return 0


def _prune(folder: Path) -> None:
    for place in sorted(folder.iterdir(), key=lambda place: _time(str(place)))[:-_MOST_PRECOMPILED]:
        with contextlib.suppress(EnvironmentFault, FileNotFoundError), locked(place, lambda _: None, patience=0):
            shutil.rmtree(place, ignore_errors=True)
