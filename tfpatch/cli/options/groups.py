"""Handing several of click's parameters to a verb as one value."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

Callback = Callable[..., Any]
Decorator = Callable[[Callback], Callback]


def group(name: str, make: Callable[..., object], *parameters: Decorator) -> Decorator:
    """Make a decorator that adds click's `parameters` to a verb, as its one argument `name`.

    `make` builds that argument. It gets each parsed value that its signature names, and the verb
    no longer does. One of the `parameters` may itself be a group.
    """

    def decorate(callback: Callback) -> Callback:
        # `wraps` also carries over the parameters that inner decorators have added.
        @functools.wraps(callback)
        def with_group(**values: Any) -> Any:
            members = {}
            for member in inspect.signature(make).parameters:
                if member in values:
                    members[member] = values.pop(member)
            values[name] = make(**members)
            return callback(**values)

        # Decorators apply from the bottom up, and help should list the options as they are given.
        decorated: Callback = with_group
        for parameter in reversed(parameters):
            decorated = parameter(decorated)
        return decorated

    return decorate
