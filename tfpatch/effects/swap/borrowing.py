"""Compiling the stock code that a change calls, and that the wheel was built without.

Only a source whose header the wheel lacks is taken. Any other may be in the wheel under hidden
symbols, and a second copy of its variables would not be the ones that the wheel uses.
"""

from pathlib import Path

from tfpatch.effects.swap.building import Builder
from tfpatch.effects.swap.cpp_tests import linking
from tfpatch.effects.swap.cpp_tests.sources import Sources
from tfpatch.model.ops import roles
from tfpatch.model.tree.view import Tree


def add_definers(builder: Builder, *, library: Path, tree: Tree) -> bool:
    """Add to the build the sources that define what a library lacks. Say if there was one."""
    symbols = linking.undefined_in(library)
    if not symbols:
        return False
    sources = Sources(tree, wheel=builder.wheel, changed=builder.description.files)
    users = [*builder.sources, *builder.borrowed]

    candidates = {}
    for name in sources.that_may_define(linking.demangled(symbols), used_by=users):
        header = name.removesuffix(roles.SOURCE_ENDING) + roles.HEADER_ENDING
        data = sources.read(name)
        if data and sources.read(header) and builder.wheel.header(header) is None:
            candidates[name] = data
    builder.stage_stock_sources(candidates, tree=tree)

    definers = []
    for name, compiled in builder.compile(list(candidates)).items():
        if compiled.object and not linking.defined_in(compiled.object).isdisjoint(symbols):
            definers.append(name)
    builder.borrowed += definers
    return bool(definers)
