"""The inputs of a compile: the headers that it read, and those that it looked for.

A header that appears earlier on the search path, or that `__has_include` asks about, changes the
object although no file that was read has changed. Compilers do not list their failed lookups, so
these are worked out: every name that a file mentions, in every folder that could have served it.

Absolute names are files of the machine. The others are the sets' own, by their paths in the tree,
so that sets in different stages can share objects.
"""

import functools
import os
import posixpath
import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tfpatch.ground.system.inputs import Inputs

_FOLDER_FLAGS = ("-I", "-isystem", "-iquote", "-idirafter")
# This matches in comments and in branches that are not taken too, which only costs a few lookups.
_MENTION = re.compile(
    rb'(?:include(?:_next)?|(?i:has_include)\w*\s*\()[ \t]*["<](?P<name>[^">\n\0]+)[">]'
    # A macro can stand for a header's name.
    rb'|define[ \t]+\w+[ \t]+["<](?P<defined>[\w./+-]+\.\w+)[">]'
)
_MACRO_FLAG = re.compile(rb"-D\s*(\w+)=")
_IGNORED_FOLDER = re.compile(r'^ignoring nonexistent directory "(.*)"$', re.MULTILINE)
_LISTED_FOLDER = re.compile(r"^ (.+)$", re.MULTILINE)
# In a rule for make, a backslash escapes the next character, such as a space in a path.
_MAKE_WORD = re.compile(r"(?:\\.|[^\s\\])+")


@dataclass(frozen=True, kw_only=True)
class HeaderSearch:
    """The search for headers, as one compiler with its flags does it."""

    command: tuple[str, ...]  # with the flags
    stage: Path  # the compiler's current folder, which holds the sets' files

    def add_inputs(self, inputs: Inputs, *, source: str, read: Iterable[str]) -> None:
        """Add to `inputs` the headers on which the compile of `source` depended.

        `read` is the compiler's own list. Headers that `inputs` has already, from a precompiled
        header, are not searched again for what they mention.
        """
        headers = set()
        for path in read:
            name = self._name(path)
            if name != source and name not in inputs:
                headers.add(name)
        inputs.add(headers)

        exists = functools.cache(os.path.exists)
        lookups = set()
        for candidate in self._candidates(source, headers):
            # A folder that is absent stands for all the headers that were looked for in it.
            while posixpath.isabs(candidate) and not exists(posixpath.dirname(candidate)):
                candidate = posixpath.dirname(candidate)
            if candidate not in inputs:
                lookups.add(candidate)
        inputs.add_lookups(lookups)

    def _candidates(self, source: str, headers: set[str]) -> set[str]:
        """Return every place in which the compiler may have looked for a header."""
        folders = {"", posixpath.dirname(source), *self._search_path}
        # A flag such as -DHEADER="a.h" mentions a header as a #define would.
        flags = os.fsencode("\n".join(self.command))
        names = _mentioned_in(_MACRO_FLAG.sub(rb"define \1 ", flags))

        candidates = set()
        for includer in (source, *headers):
            for name in _mentioned_in(self._read(includer)):
                names.add(name)
                candidates.add(posixpath.join(posixpath.dirname(includer), name))

        # However a header came to be included, it was by its path below some folder.
        for folder in folders - {""}:
            prefix = folder.rstrip("/") + "/"
            for header in headers:
                if header.startswith(prefix):
                    names.add(header.removeprefix(prefix))

        for folder in folders:
            for name in names:
                candidates.add(posixpath.join(folder, name))
        return {self._name(candidate) for candidate in candidates}

    @functools.cached_property
    def _search_path(self) -> list[str]:
        """The folders that are searched, with those that would be if they existed."""
        folders = self._folders_in_flags() + self._folders_of_compiler()
        return [self._name(folder) for folder in folders]

    def _folders_in_flags(self) -> list[str]:
        folders = []
        words = iter(self.command)
        for word in words:
            for flag in _FOLDER_FLAGS:
                if word == flag:
                    folders.append(next(words, ""))
                elif word.startswith(flag):
                    folders.append(word.removeprefix(flag))
        return folders

    def _folders_of_compiler(self) -> list[str]:
        """Ask the compiler where it searches. It adds its own folders, and those of CPATH."""
        language = [] if "-x" in self.command else ["-x", "c++"]
        compiler = subprocess.run(
            [*self.command, "-E", "-v", *language, os.devnull],
            cwd=self.stage,
            env={**os.environ, "LC_ALL": "C"},  # g++ translates the words that we look for
            capture_output=True,
        )
        account = os.fsdecode(compiler.stderr)
        _, _, rest = account.partition("search starts here:")
        listing, _, _ = rest.partition("End of search list")
        return _IGNORED_FOLDER.findall(account) + _LISTED_FOLDER.findall(listing)

    def _name(self, path: str) -> str:
        """Name a staged file by its path in the tree, and any other by its absolute path."""
        stage = f"{self.stage}/"
        if path.startswith("/") and not path.startswith(stage):
            return path  # not normalised: it may have `..` after a link
        return posixpath.normpath(posixpath.join(stage, path)).removeprefix(stage)

    def _read(self, name: str) -> bytes:
        try:
            return (self.stage / name).read_bytes()
        except OSError:
            return b""  # it has just been deleted, which `inputs` notices


def _mentioned_in(text: bytes) -> set[str]:
    """Find the names of the headers that a text may include or ask about."""
    names = set()
    for mention in _MENTION.finditer(text):
        names.add(os.fsdecode(mention["name"] or mention["defined"]))
    return names


def listed_in(make_rule: str) -> list[str]:
    """Return the files in the rule for make that a compiler's -MD writes."""
    _, _, prerequisites = make_rule.partition(": ")
    paths = []
    for word in _MAKE_WORD.findall(prerequisites):
        unescaped = re.sub(r"\\(.)", r"\1", word)
        paths.append(unescaped.replace("$$", "$"))
    return paths
