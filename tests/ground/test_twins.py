"""Files of near-identical functions, changed at random by a patch and by upstream."""

import difflib
import random
from collections import Counter
from dataclasses import replace

import pytest

from tfpatch.ground.system.errors import Misfit
from tfpatch.ground.text.diff import hunks, patchfile
from tfpatch.ground.text.placement import matching
from tfpatch.ground.text.placement.carry import carry

NAMES = ["Avg", "Max", "MaxGrad", "Min", "Sum", "Prod"]
BODY = ["load(x)", "shape(x)", "count(x)", "unsafe(x)", "reserve(x)", "write(x)", "finish(x)"]
FIX, HAZARD = "guard(x)", "unsafe(x)"
FORMS = {
    "function.cc": ("void {}(X x) {{\n", "  {};\n", "}\n\n"),
    "method.cc": ("class {} {{\n  void Compute(X x) {{\n", "    {};\n", "  }\n};\n\n"),
    "function.py": ("def {}(x):\n", "  {}\n", "\n\n"),
    "method.py": ("class {}:\n  def call(x):\n", "    {}\n", "\n\n"),
    "block.pbtxt": ('op {{\n  name: "{}"\n', '  step: "{}"\n', "}\n"),
}


def render(path, functions):
    opening, line, closing = FORMS[path]
    parts = [
        opening.format(name) + "".join(map(line.format, body)) + closing
        for name, body in functions.items()
    ]
    return "".join(parts).encode()


def patched(body, kind):
    if kind == "insert":
        return [*body[:4], FIX, *body[4:]]
    return [line for line in body if line != HAZARD]


def upstream_version(rng, functions, kind):
    """Functions come, go and move. Some get the patch's change, and some have lines reworded."""
    names = [name for name in NAMES if rng.random() < (0.8 if name in functions else 0.3)]
    if rng.random() < 0.3:
        rng.shuffle(names)
    result = {}
    for name in names:
        body = list(functions.get(name, BODY))
        if body == BODY and rng.random() < 0.3:
            body = patched(body, kind)
        if rng.random() < 0.4:
            at = rng.randrange(len(body))
            body[at] = body[at].replace("(x)", "(x, 0)")
        if rng.random() < 0.2:
            body.insert(rng.randrange(len(body)), body.pop(rng.randrange(len(body))))
        result[name] = body
    return result


def with_old_file(path, old, new, current):
    return carry(path, old, new, current).data


def with_heading_only(path, old, new, current):
    lines = old.decode().splitlines(keepends=True)
    diff = "".join(
        difflib.unified_diff(lines, new.decode().splitlines(keepends=True), "a/f", "b/f")
    )
    (hunk,) = patchfile.parse(diff.encode(), "fix.patch")[0].files[0].hunks
    heading = [line for line in lines[: hunk.old_start] if line[0].isalpha()][-1]
    hunk = replace(hunk, heading=heading.strip().encode())
    return hunks.apply(
        current, matching.forward_or_upstream(path, current, [hunk], hunks.Leeway()).placements
    )


def right_results(path, functions, target, kind):
    """Each file in which the change is made in the target, and nowhere else."""
    body = functions.get(target)
    if body is None:
        return []
    if kind == "insert":
        bodies = [[*body[:at], FIX, *body[at:]] for at in range(len(body) + 1)]
    else:
        bodies = [patched(body, kind)]
    return [render(path, {**functions, target: body}) for body in bodies]


@pytest.mark.parametrize(
    ("path", "method"),
    [(path, with_old_file) for path in FORMS]
    + [(path, with_heading_only) for path in list(FORMS)[:4]],
)
def test_no_hunk_lands_in_a_twin_and_none_is_falsely_upstream(path, method):
    rng = random.Random(path)
    results = Counter()
    for _ in range(300):
        kind = rng.choice(["insert", "remove"])
        target, *twins = rng.sample(NAMES, 4)
        functions = {name: BODY for name in NAMES if name in (target, *twins)}
        functions[twins[0]] = rng.choice([BODY, patched(BODY, kind)])
        later = upstream_version(rng, functions, kind)
        old, current = render(path, functions), render(path, later)
        new = render(path, {**functions, target: patched(BODY, kind)})
        try:
            result = method(path, old, new, current)
        except Misfit:
            assert later.get(target) != BODY, "an unchanged function takes its hunk"
            results["refused"] += 1
            continue
        if result == current:
            body = later[target]
            assert FIX in body if kind == "insert" else not any("unsafe" in line for line in body)
            results["upstream"] += 1
        else:
            assert result in right_results(path, later, target, kind)
            results["applied"] += 1
    assert min(results[word] for word in ("refused", "upstream", "applied")) >= 10
