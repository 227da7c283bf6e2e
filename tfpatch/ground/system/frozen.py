"""`@frozen`: `@dataclass(frozen=True, kw_only=True)` for the modules that every `apply` loads.

The standard decorator writes and compiles six methods for each class. That takes most of a
millisecond, and came to a seventh of the time of an `apply`. Here all classes share the same six.
They are still dataclasses, so `field`, `fields`, `replace` and `asdict` work. A field can have a
default and `compare=False`. Its other options, and `__post_init__`, are not supported.
"""

from dataclasses import MISSING, FrozenInstanceError, dataclass, field, fields
from inspect import Parameter, Signature
from operator import attrgetter
from typing import Any, NoReturn, TypeVar, dataclass_transform

Class = TypeVar("Class", bound=type)


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
def frozen(cls: Class) -> Class:
    """Make a class an immutable record that is built with keywords, and compared by its fields."""
    dataclass(init=False, repr=False, eq=False, kw_only=True)(cls)  # this only collects the fields
    cls._layout = _Layout(cls)  # type: ignore[attr-defined]
    # The shared `__init__` does not name the fields, and the CLI's groups of options ask for them.
    keywords = [Parameter(declared.name, Parameter.KEYWORD_ONLY) for declared in fields(cls)]
    cls.__signature__ = Signature(keywords)  # type: ignore[attr-defined]
    for name, method in _METHODS.items():
        assert name not in vars(cls), f"{cls.__name__} cannot have its own {name}"
        setattr(cls, name, method)
    return cls


class _Layout:
    """The fields of one class, in the forms that the shared methods need."""

    def __init__(self, cls: type) -> None:
        assert not hasattr(cls, "__post_init__"), f"{cls.__name__} needs the standard decorator"
        self.names = set()
        self.defaults = {}
        self.factories = {}
        compared_names = []
        for declared in fields(cls):
            assert declared.init and declared.repr, f"{cls.__name__} needs the standard decorator"
            self.names.add(declared.name)
            if declared.compare:
                compared_names.append(declared.name)
            if declared.default is not MISSING:
                self.defaults[declared.name] = declared.default
            if declared.default_factory is not MISSING:
                self.factories[declared.name] = declared.default_factory
        self.values_of = attrgetter(*compared_names)


def _initialize(self: Any, /, **given: Any) -> None:
    layout = self._layout
    values = layout.defaults | given
    for name, factory in layout.factories.items():
        if name not in values:
            values[name] = factory()
    if values.keys() != layout.names:
        wrong_names = ", ".join(sorted(values.keys() ^ layout.names))
        raise TypeError(f"{type(self).__name__} has missing or unknown fields: {wrong_names}")
    object.__setattr__(self, "__dict__", values)


def _equals(self: Any, other: Any) -> Any:
    if type(other) is not type(self):
        return NotImplemented
    return self._layout.values_of(self) == self._layout.values_of(other)


def _hash(self: Any) -> int:
    return hash(self._layout.values_of(self))


def _describe(self: Any) -> str:
    parts = [f"{declared.name}={getattr(self, declared.name)!r}" for declared in fields(self)]
    return f"{type(self).__qualname__}({', '.join(parts)})"


def _refuse_change(self: Any, name: str, _value: object = None) -> NoReturn:
    raise FrozenInstanceError(f"cannot change {name!r} of a {type(self).__name__}")


_METHODS = {
    "__init__": _initialize,
    "__eq__": _equals,
    "__hash__": _hash,
    "__repr__": _describe,
    "__setattr__": _refuse_change,
    "__delattr__": _refuse_change,
}
