"""Bazel labels, and their spellings."""

import functools
import posixpath
from typing import NamedTuple


class Label(NamedTuple):
    """A target's full name. Two spellings of one target give equal labels."""

    repository: str  # "" is the main one
    package: str
    name: str

    @staticmethod
    @functools.lru_cache(maxsize=8192)  # long lists of deps are read again after each edit
    def parse(text: str, package: str = "", repository: str = "") -> "Label":
        """Read a label as it is written in a BUILD file of that package."""
        if text.startswith("@"):
            repository, slashes, rest = text.lstrip("@").partition("//")
            if slashes:
                text = f"//{rest}"
            else:  # "@foo" is short for "@foo//:foo"
                text = f"//:{repository}"

        if not text.startswith("//"):
            return Label(repository, package, text.removeprefix(":"))

        package, _, name = text.removeprefix("//").partition(":")
        # "//a/b" is short for "//a/b:b".
        return Label(repository, package, name or posixpath.basename(package))

    def __str__(self) -> str:
        within_repository = f"//{self.package}:{self.name}"
        if self.repository:
            return f"@{self.repository}{within_repository}"
        return within_repository

    def sibling(self, text: str) -> "Label":
        """Read a label that is written in this one's package."""
        return Label.parse(text, self.package, self.repository)

    def written_in(self, package: str) -> str:
        """Return the shortest spelling, which is buildifier's, for a main-repository package."""
        if not self.repository and self.package == package:
            return f":{self.name}"
        if self.name == posixpath.basename(self.package):
            return str(self).removesuffix(f":{self.name}")
        return str(self)
