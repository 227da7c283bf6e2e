"""The callback through which code below the command line talks to the user."""

from collections.abc import Callable
from typing import TypeAlias

Say: TypeAlias = Callable[[str], None]
"""Takes one message for the user, with no final newline. It may be called from any thread.

A parameter named `say` takes news of the work, such as "fetching v2.16.1". One named `note` takes
remarks on the input, which the command line prints after "note:".
"""


def say_nothing(message: str) -> None:
    """Drop the message. This is the `Say` of callers that want no news."""
