"""Defining the constants that only an optimiser made unnecessary.

In C++14, a `static constexpr` member whose address is taken needs a definition outside its class.
Some of TensorFlow's lack one. Its own build folds them away, and one at -O0 does not.
"""

import re

from tfpatch.effects.addon import toolchain
from tfpatch.effects.swap.building import Builder
from tfpatch.model.ops import roles

# A line of nm's for a member that is named as a constant, such as `U tensorflow::Op::kName`.
_UNDEFINED_CONSTANT = re.compile(r"^\s+U (\w[\w:]*::(k[A-Z]\w*))$", re.MULTILINE)


def define_missing(builder: Builder) -> bool:
    """Compile again each existing source that lacks a constant of its own. Say if one did."""
    nm = toolchain.first_on_path(["nm", "llvm-nm"])
    if not nm:
        return False

    completed = {}
    for path in builder.description.swap.sources:
        source = builder.description.files[path].data
        declarations = source + _header_of(path, builder)
        listing = toolchain.run([nm, "--undefined-only", "--demangle", str(builder.objects[path])])
        definitions = ""
        for symbol, name in _UNDEFINED_CONSTANT.findall(listing.stdout):
            if re.search(rf"\bconstexpr\b[^;=]*\b{name}\b".encode(), declarations):
                definitions += f"\nconstexpr decltype({symbol}) {symbol};"
        if definitions:
            completed[path] = source + definitions.encode() + b"\n"
    if not completed:
        return False

    builder.stage.add(completed)
    outcomes = builder.compile(list(completed))
    return all(compiled.object for compiled in outcomes.values())


def _header_of(source: str, builder: Builder) -> bytes:
    header = source.removesuffix(roles.SOURCE_ENDING) + roles.HEADER_ENDING
    return builder.stage.files.get(header) or builder.wheel.header(header) or b""
