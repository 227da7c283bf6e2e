"""Sets of any size, to measure with."""

from pathlib import Path

from tfpatch.effects.authoring import set_folder
from tfpatch.effects.authoring.new import design, write
from tfpatch.model.sets.model import OpKind, WrapperKind

_PATCHES_FOR_EACH_FILE = 10
_LINES_FOR_EACH_PATCH = 10
_PATCH = """\
--- a/{path}
+++ b/{path}
@@ -{first},3 +{first},3 @@
 int line{first};
-int line{second};
+long changed;
 int line{third};
"""


def write_series(folder: Path, *, count: int, tree: Path) -> None:
    """Write a quilt series of one-hunk patches, and add the files that they patch to the tree."""
    line_count = _PATCHES_FOR_EACH_FILE * _LINES_FOR_EACH_PATCH
    source = "".join(f"int line{line};\n" for line in range(1, line_count + 1))
    folder.mkdir()
    series = ""
    for number in range(count):
        file_number, hunk_number = divmod(number, _PATCHES_FOR_EACH_FILE)
        path = f"tensorflow/file{file_number}.cc"
        (tree / path).write_text(source)
        first = hunk_number * _LINES_FOR_EACH_PATCH + 1
        patch = _PATCH.format(path=path, first=first, second=first + 1, third=first + 2)
        (folder / f"{number}.patch").write_text(patch)
        series += f"{number}.patch\n"
    (folder / "series").write_text(series)


def write_ops(folder: Path, *, count: int) -> None:
    """Write a set of ops as `tfpatch new` makes them, each with a gradient and an XLA kernel."""
    patch_set = None
    for number in range(count):
        op = design.design_op(
            f"Op{number}Of",
            kind=OpKind.STANDARD,
            wrapper=WrapperKind.STANDARD,
            has_xla=True,
            has_gradient=True,
        )
        patch_set = write.with_op(patch_set, op, folder)
    assert patch_set
    set_folder.create(folder, patch_set.contents)
