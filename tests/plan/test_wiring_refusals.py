"""An op that cannot be wired is refused, with the reason and the entry."""

from typing import NamedTuple

import pytest
from test_wiring import FOO_ENTRY, FOO_FILES

import ops
from scenario import KERNELS_BUILD, add_dep
from tfpatch.model.sets import library, locations
from tfpatch.model.tree.folder import FolderTree
from tfpatch.model.tree.history import History
from tfpatch.plan.planning import planner

WITH_WRAPPER = '[[op]]\nname = "Foo"'
USER_ENTRY = FOO_ENTRY + 'kind = "user"'
USER_FILES = {"core/user_ops/foo.cc": ops.definition("Foo")}
GRADIENT_THAT_READS_INPUTS = '@Register("Foo")\ndef f(op, g):\n  return op.inputs[0]\n'


class Refusal(NamedTuple):
    manifest: str
    files: dict[str, str]
    message: str


REFUSALS = {
    "no-definition": Refusal(FOO_ENTRY, {}, "no file of the set registers Foo"),
    "misspelt-op": Refusal(
        FOO_ENTRY,
        {"core/ops/foo_op.cc": ops.definition("Fooo")},
        "does not register Foo; did you mean 'Fooo'?",
    ),
    "no-wrapper": Refusal(WITH_WRAPPER, FOO_FILES, "it has no Python wrapper"),
    "wrapper-syntax": Refusal(
        WITH_WRAPPER,
        FOO_FILES | {"python/ops/foo_op.py": "def ("},
        "foo_op.py: syntax error on line 1",
    ),
    "user-op-in-subfolder": Refusal(
        USER_ENTRY, {"core/user_ops/sub/foo.cc": ops.definition("Foo")}, "does not take this file"
    ),
    "standard-op-among-user-ops": Refusal(FOO_ENTRY, USER_FILES, "is where user ops go"),
    "gpu-code-among-user-ops": Refusal(
        USER_ENTRY, USER_FILES | {"core/user_ops/foo_gpu.cu.cc": "\n"}, "cannot build GPU code"
    ),
    "test-among-user-ops": Refusal(
        USER_ENTRY, USER_FILES | {"core/user_ops/foo_test.cc": "\n"}, "would be compiled into"
    ),
    "rule-name-taken": Refusal(
        FOO_ENTRY,
        FOO_FILES | {"core/kernels/manip.cc": ops.kernel("Foo")},
        "already has a rule named manip",
    ),
    "import-cycle": Refusal(
        FOO_ENTRY,
        FOO_FILES | {"python/ops/foo_grad.py": "import tensorflow as tf\n"},
        "of which it becomes a part",
    ),
    "unused-but-read": Refusal(
        FOO_ENTRY + 'unused_inputs = "all"',
        FOO_FILES | {"python/ops/foo_grad.py": GRADIENT_THAT_READS_INPUTS},
        "foo_grad.py:3: the gradient reads op.inputs",
    ),
    "unused-but-unknown": Refusal(
        FOO_ENTRY + 'unused_inputs = ["z"]', FOO_FILES, "no input or output 'z'"
    ),
    "public-name-taken": Refusal(
        WITH_WRAPPER,
        FOO_FILES | {"python/ops/foo_op.py": ops.wrapper("Foo", '"roll"')},
        "already has tf.roll",
    ),
    "op-name-taken": Refusal(
        FOO_ENTRY.replace("Foo", "Roll"),
        {"core/ops/again.cc": ops.definition("Roll")},
        "has tf.raw_ops.Roll",
    ),
    "xla-kernel-without-op": Refusal(
        '[[xla_kernel]]\nop = "Foo"',
        {"compiler/tf2xla/kernels/foo_op.cc": "\n"},
        "nothing registers the op Foo",
    ),
}


@pytest.mark.parametrize("refusal", REFUSALS.values(), ids=REFUSALS)
def test_an_op_that_cannot_be_wired(project, refusal):
    patch_set = project.write_set("foo", refusal.manifest, refusal.files)
    assert project.run("apply", patch_set, status=1).err.count(refusal.message) == 1


def test_a_misfit_knows_its_set_its_entry_and_its_place(project):
    project.append(KERNELS_BUILD, ")\n")
    folder = project.write_set("s", add_dep(":manip"))
    sets = library.resolve([str(folder)], (), locations.bundled_folder(), note=print)
    with pytest.raises(planner.DoesNotFit) as raised:
        planner.plan_sets(sets, FolderTree(project.root), History())

    (problem,) = raised.value.problems
    assert problem.set_name == "s"
    assert problem.entry.startswith("edit")
    assert problem.manifest_line == 4
    assert problem.path == KERNELS_BUILD
    assert problem.line == project.read(KERNELS_BUILD).count("\n")
