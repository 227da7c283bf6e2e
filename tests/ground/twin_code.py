"""Code that comes in near-identical families, and a way to carry a patch between its versions."""

import re
from enum import StrEnum
from typing import NamedTuple

CC = "tensorflow/pool.cc"
PY = "tensorflow/pool.py"
PBTXT = "tensorflow/pool.pbtxt"

# The line that most patches in these tests add or remove. Each maker writes it in its language.
CHECK = "  CHECK(n > 0);\n"


def function(name, extra=""):
    return (
        f"void {name}(Ctx* c) {{\n"
        "  int h = c->h();\n"
        "  int w = c->w();\n"
        "  int n = h * w;\n"
        f"{extra}"
        "  Reserve(n);\n"
        "  Write(n);\n"
        "  Finish(c);\n"
        "}\n\n"
    )


def overload(parameter_type, extra=""):
    return function("Max", extra).replace("Ctx", parameter_type)


def kernel(name, extra=""):
    return f"class {name} : public OpKernel {{\n  {function('Compute', extra)}}};\n\n"


def layer(name, extra=""):
    check = "    CHECK(n)\n" if extra else ""
    return (
        f"class {name}:\n"
        "  def call(self):\n"
        "    h = 1\n"
        "    w = 2\n"
        "    n = 3\n"
        f"{check}"
        "    reserve(n)\n"
        "    write(n)\n"
        "    finish()\n\n\n"
    )


def registration(name, extra=""):
    check = "  .CHECK()\n" if extra else ""
    return (
        f'REGISTER_OP("{name}")\n'
        '  .Input("h: T")\n'
        '  .Input("w: T")\n'
        '  .Input("n: T")\n'
        f"{check}"
        '  .Output("y: T")\n'
        '  .Attr("T: type")\n'
        '  .Doc("");\n\n'
    )


def block(name, extra=""):
    check = "  CHECK: true\n" if extra else ""
    return f'op {{\n  name: "{name}"\n  h: 1\n  w: 2\n  n: 3\n{check}  x: 4\n  y: 5\n  z: 6\n}}\n'


class Evidence(StrEnum):
    """The best that a patch holds to show where it was made."""

    BLOB = "blob"  # the id of its old file, which the repository has
    HEADING = "heading"  # the function after each `@@`
    NOTHING = "nothing"


class Outcome(NamedTuple):
    said: str  # the notes, or the refusal
    file: str


def write_patch(project, text):
    """Save a patch as fix.patch, in the folder that the command runs in."""
    project.at(project.root.parent).write("fix.patch", text)


def write_patch_between(project, path, *, old, new, evidence):
    """Commit `old`, and save the patch that turns it into `new`."""
    project.commit({path: old})
    diff = project.diff_for({path: new}, ids=evidence is Evidence.BLOB)
    if evidence is Evidence.NOTHING:
        diff = re.sub(r"(?m)^(@@ .* @@).*", r"\1", diff)
    write_patch(project, diff)


def carry(project, path, *, old, new, current, options=(), evidence=Evidence.BLOB, status=0):
    """Apply the change from `old` to `new` to a tree that has `current`."""
    write_patch_between(project, path, old=old, new=new, evidence=evidence)
    project.commit({path: current})
    run = project.run("apply", "--no-check", "fix.patch", *options, status=status)
    return Outcome(said=run.err, file=project.read(path))


def refusal(project, path, **versions):
    """Carry a change that must be refused, and return the refusal."""
    outcome = carry(project, path, **versions, status=1)
    assert outcome.file == versions["current"]
    return outcome.said
