"""What the planning of a swap asks of an installed TensorFlow."""

from typing import Protocol

from tfpatch.plan.run.description import WheelFacts


class Installed(WheelFacts, Protocol):
    """A wheel whose files can be looked at. effects/wheel/probe.py explains each method."""

    def has_file(self, path: str) -> bool: ...

    def header(self, include: str) -> bytes | None: ...

    def outside_folder(self, include: str) -> str | None: ...
