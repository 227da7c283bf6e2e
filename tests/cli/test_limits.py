"""Input beyond the limits is refused with a message, and never with a traceback or a long wait."""

import base64
import zlib

import pytest

from scenario import KERNELS_BUILD
from tfpatch.ground.text.diff import binary
from tfpatch.model.sets import folder as set_folder

# git marks a full line of a binary hunk with "z".
BYTES_IN_A_FULL_LINE = 52


def binary_patch(name, header, packed):
    """Write a patch that adds a binary file. `header` states the size of what is `packed`."""
    lines = [
        f"diff --git a/{name} b/{name}",
        "new file mode 100644",
        "index 000..111",
        "GIT binary patch",
        header,
    ]
    for start in range(0, len(packed), BYTES_IN_A_FULL_LINE):
        chunk = packed[start : start + BYTES_IN_A_FULL_LINE].ljust(BYTES_IN_A_FULL_LINE, b"\0")
        lines.append("z" + base64.b85encode(chunk).decode())
    return "\n".join(lines) + "\n\n"


def zeros_patch(name, *, size, stated_size):
    return binary_patch(name, f"literal {stated_size}", zlib.compress(bytes(size)))


def over_half_the_limit(name):
    return zeros_patch(name, size=600_000, stated_size=600_000)


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        pytest.param(
            zeros_patch("a", size=10**6, stated_size=10), "not the stated one", id="lying"
        ),
        pytest.param(binary_patch("a", f"literal {10**12}", b""), "at most", id="huge"),
        pytest.param(over_half_the_limit("a") + over_half_the_limit("b"), "at most", id="many"),
        pytest.param(
            # Six bytes that ask for a result of 32 GB.
            binary_patch("a", "delta 6", zlib.compress(b"\0\xff\xff\xff\xff\x7f")),
            "at most",
            id="delta",
        ),
    ],
)
def test_binary_hunks_that_inflate_hugely(project, tmp_path, monkeypatch, patch, message):
    monkeypatch.setattr(binary, "MOST_BYTES", 2**20)
    (tmp_path / "a.patch").write_text(patch)
    assert message in project.run("apply", "a.patch", status=2).err


def test_a_set_beyond_the_size_limit(project):
    folder = project.write_set("s")
    with open(folder / "big", "wb") as sparse_file:
        sparse_file.truncate(set_folder.MOST_BYTES + 1)
    assert "which is the limit" in project.run("apply", folder, status=2).err


def nested_lists(depth):
    return "[" * depth + "]" * depth


EDIT_OF_BUILD = f"[[edit]]\nfile = '{KERNELS_BUILD}'\n"
API_DEF = "core/api_def/python_api/api_def_Roll.pbtxt"


@pytest.mark.parametrize(
    ("body", "files"),
    [
        pytest.param("a = " + "[" * 10**5, {}, id="toml"),
        pytest.param(f"[[edit]]\nfile = '{'a/' * 2000}b'\nappend = 'x'", {}, id="path"),
        pytest.param(f"{EDIT_OF_BUILD}append = 'a = {nested_lists(10**4)}'", {}, id="build"),
        pytest.param(
            f"{EDIT_OF_BUILD}rule = 'roll_op'\nset = {{ a = {nested_lists(300)} }}", {}, id="value"
        ),
        pytest.param("", {API_DEF: "op {" * 10**5 + "}" * 10**5}, id="api-def"),
    ],
)
def test_deep_nesting_is_refused(project, body, files):
    folder = project.write_set("s", body, files)
    assert "nest" in project.run("apply", folder, status=(1, 2)).err
    assert project.git("status", "--short") == ""


@pytest.mark.parametrize("line", ['tensorflow = ">=2.{}"', 'requires = ["user_ops>={}"]'])
def test_a_number_of_thousands_of_digits(project, line):
    folder = project.write_set("s", line.format("9" * 5000))
    assert "such as" in project.run("diff", folder, status=2).err


@pytest.mark.parametrize("character", [r"\ud800", r"\0"])
def test_a_label_that_no_file_name_can_hold(project, character):
    label = f'"//tensorflow/co{character}re:framework"'
    project.replace(KERNELS_BUILD, '"//tensorflow/core:framework"', label)

    findings = project.run("check", "--json", status=1).json["findings"]
    assert findings[0]["code"] == "unknown-label"
