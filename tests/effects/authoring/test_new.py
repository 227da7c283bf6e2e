"""`new` writes a set that passes the check as it is, or refuses and writes nothing."""

import itertools

import pytest

KINDS_AND_WRAPPERS = list(itertools.product(["user", "standard"], ["user", "standard", "none"]))


def test_every_kind_and_wrapper_passes_the_check_in_one_set(any_layout, tmp_path):
    for kind, wrapper in KINDS_AND_WRAPPERS:
        name = f"{kind.title()}{wrapper.title()}"
        options = ["--kind", kind, "--wrapper", wrapper, "--xla", "--gradient"]
        any_layout.run("new", name, *options, "--out", "mine")
    report = any_layout.run("check", tmp_path / "mine", "--json").json
    assert len(report["ops"]) == len(KINDS_AND_WRAPPERS)
    assert report["findings"] == []


def test_an_input_may_be_named_like_a_keyword(project, tmp_path):
    project.run("new", "Foo", "--input", "in: float32", "--out", "foo")
    wrapper = tmp_path / "foo/files/tensorflow/python/ops/foo_op.py"
    assert "def foo(in_, name=None)" in wrapper.read_text()
    assert project.run("check", "./foo", "--json").json["findings"] == []


def test_adding_an_op_overwrites_no_file_of_the_set(project):
    folder = project.write_set("mine", files={"core/kernels/foo_op.cc": "// mine\n"})
    assert "already has files" in project.run("new", "Foo", "--out", folder, status=1).err
    assert (folder / "files/tensorflow/core/kernels/foo_op.cc").read_text() == "// mine\n"


def test_adding_an_op_keeps_the_manifests_comments(project):
    folder = project.write_set("mine", "# why\n")
    project.run("new", "Foo", "--out", folder)
    assert "# why\n" in (folder / "patchset.toml").read_text()
    assert "already has the op Foo" in project.run("new", "Foo", "--out", folder, status=1).err


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["my_op"], 2, "CamelCase"),
        (["Class"], 2, "keyword"),
        (["Roll"], 1, "also registered"),
        (["Zeros"], 1, "tf.zeros"),
        (["Foo", "--input", "x: flaot"], 2, "did you mean 'float'"),
        (["Foo", "--input", "X float"], 2, "is not like"),
        (["Foo", "--input", "x: N * float"], 2, "no int attribute N"),
        (["Foo", "--attr", "x: int"], 2, "used twice"),
        (["Foo", "--attr", "n: int = one"], 2, "not a default"),
        (["Foo", "--attr", "n: int = 1.5"], 2, "not a default"),
        (["Foo", "--input", "x: resource"], 2, "plain type"),
        (["Foo", "--input", "ctx: float"], 2, "needs that name itself"),
        (["Foo", "--input", "x: string", "--xla"], 2, "no XLA kernel"),
        (["Foo", "--input", "x: int32", "--gradient"], 2, "float or double"),
    ],
)
def test_what_cannot_work_is_refused(project, tmp_path, arguments, status, message):
    assert message in project.run("new", *arguments, "--out", "foo", status=status).err
    assert not (tmp_path / "foo").exists()
