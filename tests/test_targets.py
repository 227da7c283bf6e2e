from scenario import KERNEL, add_dep


def labels(project, *arguments):
    return project.run("targets", *arguments).out.split()


def test_own_rules_owners_and_their_tests(project):
    project.run("apply", "standard_ops")
    found = {target["label"]: target for target in project.run("targets", "--json").json["targets"]}
    assert found["//tensorflow/core/kernels:x_do_nothing_op"]["reasons"] == [
        "added by standard_ops",
        f"holds {KERNEL}, added by standard_ops",
    ]
    assert found["//tensorflow/core:all_kernels_impl"]["reasons"] == ["edited by standard_ops"]
    assert "//tensorflow/core/ops:manip_ops_op_lib" not in found
    assert labels(project, "--tests") == ["//tensorflow/python/ops:x_do_nothing_op_test"]


def test_a_changed_file_brings_its_packages_tests(project):
    body = '[[edit]]\nfile = "tensorflow/python/ops/manip_ops.py"\nappend = "# x"'
    project.run("apply", project.write_set("s", body))
    assert "manip_ops_test\n    tests //tensorflow/python/ops:manip_ops\n" in project.run("targets", "--why").out


def test_each_scope_adds_to_the_last(project):
    project.run("apply", "--no-check", project.write_set("s", add_dep(":helper")))
    own, upstream, everything = (set(labels(project, "--scope", scope)) for scope in ("own", "upstream", "all"))
    assert own == {"//tensorflow/core/kernels:roll_op"}
    assert upstream - own == {"//tensorflow:root_init_gen"}
    assert everything > upstream | {"//tensorflow/core:all_kernels"}


def test_with_nothing_applied_or_all_gone(project):
    assert "no sets are applied" in project.run("targets", status=2).err
    project.run("apply", "user_ops")
    project.git("reset", "--hard")
    assert "are gone from the tree" in project.run("targets", status=1).err


def test_without_bazel_the_verbs_say_how_to_get_one(project, monkeypatch, tmp_path):
    project.run("apply", "user_ops")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "Install bazelisk" in project.run("bazel-test", "--prebuilt", status=3).err
    demo = project.run("demo", "--out", tmp_path / "sample", status=3)
    assert "xla 1.0.0: applied" in demo.out
    assert "Install bazelisk" in demo.err
