"""An op with a namespace gets the names that TensorFlow derives, in a tree and on a wheel."""

import pytest
from try_runs import NEW, OLD, USER_OP, results_of_tests, run_try

import ops
from tfpatch.model.layout import naming, places


@pytest.mark.parametrize(
    ("op", "function"),
    [("Addons>ParseTime", "addons_parse_time"), ("IO>GRUCell", "io_gru_cell"), ("A>B>C", "a_b_c")],
)
def test_a_separator_gives_one_underscore(op, function):
    assert naming.snake_case(op) == function


def test_a_tree_lists_the_op_under_each_of_its_names(project):
    project.run("new", "Acme>Cut", "--xla", "--gradient", "--out", "cut")
    project.run("check", "./cut")
    project.run("apply", "./cut")

    assert '"Acme_Cut"' in project.read(f"{places.GOLDENS}/v2/tensorflow.raw_ops.pbtxt")
    assert '"acme_cut"' in project.read(f"{places.GOLDENS}/v2/tensorflow.pbtxt")
    assert project.read(places.XLA_ALLOWLIST).count('"Acme>Cut"') == 1
    assert project.run("check", "--json").json["findings"] == []


def test_a_tree_that_takes_no_namespace_is_refused(project):
    project.run("new", "Acme>Cut", "--out", "cut")
    project.commit({places.OP_NAME_RULES: "scanner.One(Scanner::UPPERLETTER);\n"})
    assert "takes no namespace" in project.run("apply", "./cut", status=1).err


@pytest.mark.wheel
def test_a_wheel_gives_the_op_its_names_and_its_api_def(user_ops):
    # Joining a bundled source spares the precompiling of other headers.
    user_ops.append(f"files/{USER_OP}", ops.registration("Acme>Cut"))
    for path, text in ops.api_defs("Acme>Cut", python='endpoint { name: "cut" }').items():
        user_ops.write(f"files/tensorflow/{path}", text)

    report = run_try(user_ops, user_ops.root, wheel=NEW)
    assert {"tf.cut", "tf.raw_ops.Acme_Cut"} <= set(report["public_names"])


@pytest.mark.wheel
def test_a_wheel_that_takes_no_namespace_runs_nothing(project):
    project.run("new", "Acme>Cut", "--out", "cut")
    report = run_try(project.at(project.root, is_tree=False), "./cut", wheel=OLD, status=3)
    assert set(results_of_tests(report).values()) == {"not-run"}
    assert "no release before 2.0" in str(report["not_covered"])
