"""Bazel labels, and their spelling."""

import posixpath
from typing import NamedTuple


class Label(NamedTuple):
    repository: str  # "" is the main one
    package: str
    name: str

    @classmethod
    def parse(cls, text: str, package: str = "", repository: str = "") -> "Label":
        """Read a label as it is written in a BUILD file of that package."""
        if text.startswith("@"):
            repository, slashes, rest = text.lstrip("@").partition("//")
            text = f"//{rest}" if slashes else f"//:{repository}"
        if not text.startswith("//"):
            return cls(repository, package, text.removeprefix(":"))
        package, _, name = text[2:].partition(":")
        return cls(repository, package, name or posixpath.basename(package))

    def __str__(self) -> str:
        return f"{'@' * bool(self.repository)}{self.repository}//{self.package}:{self.name}"

    def sibling(self, text: str) -> "Label":
        """A label written in this one's package."""
        return Label.parse(text, self.package, self.repository)

    def written_in(self, package: str) -> str:
        """The shortest spelling, which is buildifier's, in a package of the main repository."""
        if (self.repository, self.package) == ("", package):
            return f":{self.name}"
        if self.name == posixpath.basename(self.package):
            return str(self).removesuffix(f":{self.name}")
        return str(self)
