"""Finds what a new module takes over from Python 2."""

import ast
from collections.abc import Iterator

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text import python2, syntax
from tfpatch.model.layout.python_code import Module
from tfpatch.plan.findings import Finding
from tfpatch.plan.subject import Subject, Unreadable

_CODE = "python-2"
_END_OF_CAUSE = " is Python 2"

_HEIRS_OF_BUILTINS = {
    "xrange": "range",
    "unicode": "str",
    "basestring": "str",
    "unichr": "chr",
    "long": "int",
    "raw_input": "input",
    "reduce": "functools.reduce",
}
_HEIRS_OF_MODULES = {
    "cPickle": "pickle",
    "cStringIO": "io",
    "StringIO": "io",
    "Queue": "queue",
    "ConfigParser": "configparser",
    "__builtin__": "builtins",
}


def syntax_errors(translation: python2.Translation, path: str) -> Iterator[Finding]:
    """Report each place that had to be respelt."""
    for spelling in translation.spellings:
        cause = spelling.what + _END_OF_CAUSE
        yield Finding(code="syntax", file=path, line=spelling.line, cause=cause, fix=spelling.fix)


def is_about_syntax(finding: Finding) -> bool:
    """Whether a finding says that its file does not parse, because it is Python 2."""
    return finding.code == "syntax" and finding.cause.endswith(_END_OF_CAUSE)


def other_syntax_errors(subject: Subject, path: str) -> Iterator[Finding]:
    """Find the first syntax error that a module will still have once it is respelt."""
    try:
        syntax.parse(python2.translate(subject.read(path)).data)
    except Misfit as error:
        yield Unreadable(path, error).finding


def names(module: Module, path: str) -> Iterator[Finding]:
    """Find the builtins and the standard modules that Python 3 has renamed."""
    yield from _old_builtins(module, path)
    yield from _old_modules(module, path)


def _old_builtins(module: Module, path: str) -> Iterator[Finding]:
    if module.takes_names_from_others:
        return
    parameters = {node.arg for node in module.nodes if isinstance(node, ast.arg)}
    for node in module.nodes:
        if not isinstance(node, ast.Name) or node.id not in _HEIRS_OF_BUILTINS:
            continue
        if node.id not in module.bound_names and node.id not in parameters:
            yield Finding(
                code=_CODE,
                file=path,
                line=node.lineno,
                cause=f"{node.id} is Python 2",
                fix=f"Write `{_HEIRS_OF_BUILTINS[node.id]}`.",
            )


def _old_modules(module: Module, path: str) -> Iterator[Finding]:
    for name, line in module.imports.items():
        top, _, _ = name.partition(".")
        if top in _HEIRS_OF_MODULES:
            cause = f"the module {top} is Python 2"
            fix = f"Import `{_HEIRS_OF_MODULES[top]}`."
            yield Finding(code=_CODE, file=path, line=line, cause=cause, fix=fix)
