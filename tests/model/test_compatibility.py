"""Which changes to an op's definition break the graphs that were saved with it."""

import pytest

from tfpatch.model.layout import compatibility, cpp

METHOD_OF_MARK = {"<": "Input", ">": "Output"}


def definition(specs):
    """Define an op from specs with "; " between them. `<` starts an input, and `>` an output."""
    source = 'REGISTER_OP("A")'
    for spec in filter(None, specs.split("; ")):
        method = METHOD_OF_MARK.get(spec[0], "Attr")
        source += f'.{method}("{spec.lstrip("<>")}")'
    return cpp.op_definitions(f"{source};".encode())["A"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("n: int", "", "n is gone"),
        ("", "n: int", "n has no default"),
        ("n: int", "n: list(int)", "another kind"),
        ("T: type", "T: numbertype", "took any type"),
        ("T: realnumbertype", "T: {float, double}", "no longer takes bfloat16"),
        ("s: {'a', 'b'}", "s: {'a'}", "no longer takes b"),
        ("n: int >= 0", "n: int >= 1", "at least 1"),
        ("n: int = 1", "n: int = 2", "has the default 2"),
        ("n: int = 1", "n: int", "lost its default"),
        ("<x: float", "<x: float; <y: float", "inputs were (float)"),
        ("<x: float", "<x: T; T: type = DT_INT32", "are now (int32)"),
        ("<x: float", "<x: Ref(float)", "now a reference"),
        (">y: Ref(float)", ">y: float", "no longer a reference"),
        (">y: float", ">z: float", "are now (z: float)"),
    ],
)
def test_a_change_that_breaks_old_graphs(old, new, expected):
    (problem,) = compatibility.breaks(definition(old), definition(new))
    assert expected in problem


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<x: float", "<renamed: T; T: {float, double} = DT_FLOAT"),
        ("<x: float", "<x: N * float; <more: L; N: int = 1; L: list(type) >= 0 = []"),
        ("<x: N * float; N: int", "<x: N * float; N: int >= 1"),
        ("T: {float32, int8}; f: float = 1.0", "T: {numbertype, bool}; f: float = 1"),
        ("n: int", "n: int = 0"),
    ],
)
def test_a_change_that_old_graphs_survive(old, new):
    assert list(compatibility.breaks(definition(old), definition(new))) == []
