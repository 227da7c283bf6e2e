"""The one place where Python's own errors become tfpatch's, for the library and the CLI alike."""

from collections.abc import Iterator
from contextlib import contextmanager

from tfpatch.ground.system.errors import BadInput, EnvironmentFault


class WrongUsage(BadInput):
    """Options that are missing, or do not go together. The CLI adds the verb's usage line."""


@contextmanager
def typed_errors() -> Iterator[None]:
    """Raise what the input or the machine causes within the block as a `TfpatchError`.

    Any other exception is a fault in tfpatch, and keeps its traceback.
    """
    try:
        yield
    except RecursionError:
        # Its traceback is a thousand frames long, and tells the user nothing.
        raise BadInput("some input is nested too deeply; the limit is about 100 levels") from None
    except MemoryError as error:
        raise EnvironmentFault("the machine ran out of memory") from error
    except OSError as error:
        message = str(error.strerror or error)
        if error.filename:
            message = f"{error.filename}: {message}"
        raise EnvironmentFault(message) from error
