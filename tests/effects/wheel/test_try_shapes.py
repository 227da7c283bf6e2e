"""`try` builds what a set needs besides plain C++: its protos, its flags and its libraries."""

import subprocess
import zipfile
from pathlib import Path

import pytest
from try_runs import NEW, USER_OP, ZEROING, run_try

import shaped_op

pytestmark = pytest.mark.wheel

PROTO = "files/tensorflow/core/user_ops/sizes.proto"


def test_a_kernel_gets_its_proto_its_flags_and_its_library(user_ops, tmp_path):
    make_library = ["c++", "-shared", "-x", "c++", "-", "-o", tmp_path / "libseven.so"]
    subprocess.run(make_library, input=b"int Seven() { return 7; }", check=True)
    linkopts = [f"-L{tmp_path}", f"-Wl,-rpath,{tmp_path}", "-lseven"]
    flags = f'format = 1\ncopts = ["-DSIZE=7"]\nlinkopts = {linkopts}'
    user_ops.replace("patchset.toml", "format = 1", flags)

    user_ops.write(PROTO, 'syntax = "proto3";\nmessage Sizes { int32 first = 1; }\n')
    source = f"files/{USER_OP}"
    user_ops.write(source, f'#include "sizes.pb.h"\nint Seven();\n{user_ops.read(source)}')
    use = "Sizes sizes; sizes.set_first(SIZE); CHECK_EQ(sizes.first(), Seven());"
    user_ops.replace(source, ZEROING, use + ZEROING)
    assert run_try(user_ops, user_ops.root)["missing_changes"] == []

    user_ops.replace(PROTO, "int32", "int33")
    (problem,) = run_try(user_ops, user_ops.root, status=1)["problems"]
    assert "sizes.proto:2" in problem


def test_a_wheel_ships_the_modules_of_protos(sets):
    report = sets.run("package", shaped_op.write(sets.root), "--wheel", NEW)
    assert f"{shaped_op.CASES} cases" in report.out

    (wheel,) = Path("dist").iterdir()
    shipped = {"scaling/plan_pb2.py", "scaling/factor_pb2.py", "scaling/table.txt"}
    assert shipped <= set(zipfile.ZipFile(wheel).namelist())


def test_on_a_tree_each_kind_of_file_takes_part(project, tmp_path):
    shaped_op.add_proto_macro(project)
    folder = shaped_op.write(tmp_path)
    report = run_try(project, folder, "--tree", project.root, wheel=NEW)

    (test,) = (target for target in report["targets"] if target["is_test"])
    assert [case["result"] for case in test["cases"]] == ["passed"] * shaped_op.CASES

    (folder / "factor.proto").write_text("message {")
    report = run_try(project, folder, "--tree", project.root, wheel=NEW, status=1)
    assert "factor.proto:1" in report["problems"][0]
