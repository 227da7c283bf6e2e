"""Reads the builder calls with which TensorFlow registers things, such as `Name("X").Device(D)`.

The input is a list of words: the tokens of C++ code after its macros have been expanded.
"""

from collections.abc import Iterator
from typing import NamedTuple

from tfpatch.ground.text.cpp.preprocessor import enclosed


class FunctionCall(NamedTuple):
    """`function(arguments)`"""

    function: str
    arguments: list[str]
    start: int  # the index of the function's name
    end: int  # the index after the closing bracket


class MethodCall(NamedTuple):
    """`.method<template>(arguments)`"""

    method: str
    template: list[str]
    arguments: list[str]


class Chain(NamedTuple):
    """Method calls that follow one another."""

    calls: list[MethodCall]
    end: int  # the index after the last

    @property
    def has_unknown_macro(self) -> bool:
        """Whether a macro from another file stands for some of the calls."""
        return any(call.method.isupper() for call in self.calls)

    def arguments_of(self, method: str) -> list[list[str]]:
        """Return the arguments of each call of a method."""
        return [call.arguments for call in self.calls if call.method == method]


class KernelBuilder(NamedTuple):
    """The arguments of a kernel's registration: `Name(name).Method(...), implementation`."""

    name: list[str]
    chain: Chain
    implementation: list[str]


def calls_of(words: list[str], *functions: str) -> Iterator[FunctionCall]:
    """Yield each call of one of these functions or macros."""
    for start, word in enumerate(words):
        if word in functions and words[start + 1 : start + 2] == ["("]:
            arguments, end = enclosed(words, start + 1)
            yield FunctionCall(function=word, arguments=arguments, start=start, end=end)


def chain_at(words: list[str], position: int) -> Chain:
    """Read the method calls from this position on. There may be none."""
    calls = []
    while words[position : position + 1] == ["."]:
        try:
            opening = words.index("(", position)
        except ValueError:
            break
        method = words[position + 1]
        template = words[position + 3 : opening - 1]  # without its angle brackets
        arguments, position = enclosed(words, opening)
        calls.append(MethodCall(method=method, template=template, arguments=arguments))
    return Chain(calls=calls, end=position)


def kernel_builder(arguments: list[str]) -> KernelBuilder | None:
    """Split the arguments of a kernel's registration, or return None if they have no `Name`."""
    if "Name" not in arguments:
        return None
    name, after_name = enclosed(arguments, arguments.index("Name") + 1)
    chain = chain_at(arguments, after_name)
    return KernelBuilder(name=name, chain=chain, implementation=arguments[chain.end + 1 :])
