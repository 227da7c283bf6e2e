"""Files of near-identical functions, changed at random by a patch and by upstream."""

import difflib
import random
from collections import Counter
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

import pytest

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text.diff import hunks, patchfile
from tfpatch.ground.text.diff.hunk_placer import NO_LEEWAY
from tfpatch.ground.text.placement import matching
from tfpatch.ground.text.placement.carry import carry

NAMES = ["Avg", "Max", "MaxGrad", "Min", "Sum", "Prod"]
BODY = ["load(x)", "shape(x)", "count(x)", "unsafe(x)", "reserve(x)", "write(x)", "finish(x)"]
GUARD = "guard(x)"
HAZARD = "unsafe(x)"


class Form(NamedTuple):
    """How a language writes a function. The first two are format strings."""

    opening: str
    statement: str
    closing: str


FORMS = {
    "function.cc": Form("void {}(X x) {{\n", "  {};\n", "}\n\n"),
    "method.cc": Form("class {} {{\n  void Compute(X x) {{\n", "    {};\n", "  }\n};\n\n"),
    "function.py": Form("def {}(x):\n", "  {}\n", "\n\n"),
    "method.py": Form("class {}:\n  def call(x):\n", "    {}\n", "\n\n"),
    "block.pbtxt": Form('op {{\n  name: "{}"\n', '  step: "{}"\n', "}\n"),
}


class Fix(StrEnum):
    """What a patch does to its function."""

    ADD_GUARD = "add the guard"
    REMOVE_HAZARD = "remove the hazard"


def render(path, functions):
    """Write a file from a map of functions' names to their statements."""
    form = FORMS[path]
    text = ""
    for name, body in functions.items():
        text += form.opening.format(name)
        text += "".join(map(form.statement.format, body))
        text += form.closing
    return text.encode()


def with_guard(body, index):
    return [*body[:index], GUARD, *body[index:]]


def fixed(body, fix):
    if fix is Fix.ADD_GUARD:
        return with_guard(body, index=4)
    return [statement for statement in body if statement != HAZARD]


def has_fix(body, fix):
    if fix is Fix.ADD_GUARD:
        return GUARD in body
    return not any("unsafe" in statement for statement in body)  # nor in other words


def upstream_version(rng, functions, fix):
    """Let functions come, go and move. Some get the fix, and some have lines reworded or moved."""
    names = []
    for name in NAMES:
        chance = 0.8 if name in functions else 0.3
        if rng.random() < chance:
            names.append(name)
    if rng.random() < 0.3:
        rng.shuffle(names)

    later_functions = {}
    for name in names:
        body = list(functions.get(name, BODY))
        if body == BODY and rng.random() < 0.3:
            body = fixed(body, fix)
        if rng.random() < 0.4:
            index = rng.randrange(len(body))
            body[index] = body[index].replace("(x)", "(x, 0)")
        if rng.random() < 0.2:
            destination = rng.randrange(len(body))
            moved = body.pop(rng.randrange(len(body)))
            body.insert(destination, moved)
        later_functions[name] = body
    return later_functions


def with_old_file(path, *, old, new, current):
    return carry(path, old=old, new=new, current=current).data


def with_heading_only(path, *, old, new, current):
    old_lines = old.decode().splitlines(keepends=True)
    new_lines = new.decode().splitlines(keepends=True)
    diff = "".join(difflib.unified_diff(old_lines, new_lines, "a/f", "b/f"))
    (hunk,) = patchfile.parse(diff.encode(), "fix.patch")[0].files[0].hunks

    # difflib writes no headings, so give the hunk the one that git would.
    openings = [line for line in old_lines[: hunk.old_start] if line[0].isalpha()]
    hunk = replace(hunk, heading=openings[-1].strip().encode())
    matched = matching.without_old_file(path, current, [hunk], NO_LEEWAY)
    return hunks.apply(current, matched.placements)


def right_results(path, functions, target, fix):
    """List each file in which the fix is made in the target, and nowhere else."""
    if target not in functions:
        return []
    body = functions[target]
    if fix is Fix.ADD_GUARD:
        bodies = [with_guard(body, index) for index in range(len(body) + 1)]
    else:
        bodies = [fixed(body, fix)]
    return [render(path, {**functions, target: body}) for body in bodies]


def try_random_case(rng, path, method):
    """Carry one fix to one upstream version, judge the result, and say which kind it was."""
    fix = rng.choice(list(Fix))
    target, *twins = rng.sample(NAMES, 4)
    functions = {name: BODY for name in NAMES if name in (target, *twins)}
    functions[twins[0]] = rng.choice([BODY, fixed(BODY, fix)])
    later_functions = upstream_version(rng, functions, fix)

    old = render(path, functions)
    new = render(path, {**functions, target: fixed(BODY, fix)})
    current = render(path, later_functions)
    try:
        patched = method(path, old=old, new=new, current=current)
    except Misfit:
        assert later_functions.get(target) != BODY, "an unchanged function takes its hunk"
        return "refused"
    if patched == current:
        assert has_fix(later_functions[target], fix)
        return "upstream"
    assert patched in right_results(path, later_functions, target, fix)
    return "applied"


CASES = [(path, with_old_file) for path in FORMS]
# A text proto's heading is `op {`, which names no block.
CASES += [(path, with_heading_only) for path in FORMS if path != "block.pbtxt"]


@pytest.mark.parametrize(("path", "method"), CASES)
def test_no_hunk_lands_in_a_twin_and_none_is_falsely_upstream(path, method):
    rng = random.Random(path)
    outcomes = Counter(try_random_case(rng, path, method) for _ in range(300))
    # A method that refused everything would pass the judging.
    for outcome in ("refused", "upstream", "applied"):
        assert outcomes[outcome] >= 10
