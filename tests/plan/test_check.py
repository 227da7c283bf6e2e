"""`tfpatch check`: each mistake is found, nothing else is, and `--fix` adds missing wiring."""

import json
import shutil

import pytest
from mistakes import BASE_API, ERRORS, MISSING_WIRING, ODDITIES, PYTHON_BUILD, WARNINGS, WRAPPER

import ops
from scenario import CORE_BUILD, KERNEL_DEP, KERNELS_BUILD, add_dep
from tfpatch.model.layout import places
from tfpatch.model.sets import locations
from tfpatch.plan.check import codes
from tfpatch.plan.wiring.rules import RULES

MANIP_OPS_PY = "tensorflow/python/ops/manip_ops.py"


def check(project, *arguments, status=0):
    """Run the check, and return its findings."""
    return project.run("check", "--json", *arguments, status=status).json["findings"]


def codes_of(findings, severity="error"):
    return {finding["code"] for finding in findings if finding["severity"] == severity}


def the_one_with(code, findings):
    (finding,) = [finding for finding in findings if finding["code"] == code]
    return finding


@pytest.fixture
def by_hand(project):
    """A tree that has the bundled ops, wired and staged, and unknown to tfpatch."""
    project.git("apply", stdin=project.run("diff", "--mode", "all").raw)
    project.git("add", "-A")
    return project


# What is found


def test_the_bundled_sets_have_no_findings(any_layout):
    assert check(any_layout, "--mode", "all") == []
    assert check(any_layout, "--mode", "all", "--rev", "HEAD") == []


@pytest.mark.parametrize("mistake", ERRORS.values(), ids=ERRORS)
def test_a_mistake_is_an_error_until_it_is_mended(by_hand, mistake):
    mistake.make(by_hand)
    findings = check(by_hand, status=1)
    assert mistake.code in codes_of(findings)
    for finding in findings:
        assert (by_hand.root / finding["file"]).exists()
        assert finding["line"] > 0
        assert finding["cause"] and finding["fix"]
        assert finding["code"] in codes.known()

    by_hand.git("checkout", "-q", "--", ".")
    by_hand.git("clean", "-qfd")
    assert check(by_hand) == []


@pytest.mark.parametrize("mistake", WARNINGS.values(), ids=WARNINGS)
def test_what_may_be_meant_is_a_warning(by_hand, mistake):
    mistake.make(by_hand)
    assert codes_of(check(by_hand), "warning") == {mistake.code}


@pytest.mark.parametrize("make_oddity", ODDITIES.values(), ids=ODDITIES)
def test_what_only_looks_wrong_is_left_alone(by_hand, make_oddity):
    make_oddity(by_hand)
    assert check(by_hand) == []


def test_every_wiring_rule_has_a_mistake_that_it_finds():
    tried = {mistake.code for mistake in (*ERRORS.values(), *WARNINGS.values())}
    assert codes.of_wiring() - tried == set(), "add a mistake with this code to mistakes.py"


def test_every_code_is_documented():
    page = (locations.bundled_folder().parent / "docs/check.md").read_text()
    descriptions = {rule.code.name: rule.code.description for rule in RULES}
    missing_rows = []
    for code in sorted(codes.known()):
        if f"| `{code}` |" not in page:
            missing_rows.append(f"| `{code}` | | {descriptions.get(code, '')} |")
    assert missing_rows == []


@pytest.mark.parametrize(
    ("path", "text"), [(WRAPPER, "def (\n"), (KERNELS_BUILD, ")\n"), (BASE_API, "}\n")]
)
def test_a_syntax_error_is_reported_on_its_line(by_hand, path, text):
    by_hand.append(path, text)
    finding = the_one_with("syntax", check(by_hand, status=1))
    assert finding["file"] == path
    assert finding["line"] == by_hand.read(path).count("\n")
    assert "on line" not in finding["cause"]


@pytest.mark.parametrize(
    ("layout", "status", "errors"), [("2.8", 1, {"module-not-imported"}), ("2.16", 0, set())]
)
def test_before_2_15_a_wrapper_must_be_imported(make_project, layout, status, errors):
    project = make_project(layout)
    project.run("apply", "--mode", "standard")
    wildcard_import = "from tensorflow.python.ops.x_do_nothing_op import *"
    project.replace(places.STANDARD_OPS_PY, wildcard_import, "")
    assert codes_of(check(project, status=status)) == errors


def test_an_op_outside_core_needs_no_api_def(project):
    rule = 'cc_library(name = "a", srcs = ["a.cc"], deps = ["//tensorflow/core:framework"])\n'
    project.write("tensorflow/contrib/a/BUILD", rule)
    project.write("tensorflow/contrib/a/a.cc", ops.definition("Far") + ops.kernel("Far"))
    assert codes_of(check(project)) == set()


def test_before_1_14_a_finding_is_a_warning(make_project):
    project = make_project("1.15")
    patch_set = project.write_set("s", add_dep(":nowhere"))
    assert codes_of(check(project, patch_set, status=1)) == {"unknown-label"}

    project.replace("tensorflow/core/public/version.h", "MINOR_VERSION 15", "MINOR_VERSION 13")
    assert codes_of(check(project, patch_set), "warning") == {"unknown-label"}


# What is looked at


def test_a_committed_op_is_checked_only_by_name(by_hand):
    by_hand.replace(CORE_BUILD, KERNEL_DEP, "")
    by_hand.commit({})
    assert check(by_hand) == []
    for revision in ([], ["--rev", "HEAD"]):
        findings = check(by_hand, "--op", "XDoNothing", *revision, status=1)
        assert codes_of(findings) == {"kernel-not-linked"}
    assert "did you mean 'XDoNothing'" in by_hand.run("check", "--op", "XDoNothin", status=1).err


@pytest.mark.parametrize(
    ("name", "link"),
    [
        ("all-kernels", "linked by: all_kernels"),
        ("standard-ops", "linked by: the Python package"),
        ("gradient-import", "gradient: tensorflow/python/ops/x_do_nothing_grad.py"),
    ],
)
def test_only_the_broken_link_of_a_chain_is_marked(by_hand, name, link):
    mistake = MISSING_WIRING[name]
    mistake.make(by_hand)
    by_hand.commit({})
    lines = by_hand.run("check", "--op", "XDoNothing", status=1).out.splitlines()
    marked = [line.split("─ ")[1] for line in lines if "BROKEN" in line]
    assert marked == [f"{link}  BROKEN: {mistake.code}"]


def test_an_op_inside_a_plain_diff(by_hand, tmp_path):
    ERRORS["misspelt-label"].make(by_hand)
    patch = tmp_path / "op.patch"
    patch.write_text(by_hand.git("diff", "HEAD"))
    by_hand.git("reset", "-q", "--hard")

    finding = the_one_with("unknown-label", check(by_hand, patch, status=1))
    assert "did you mean 'x_do_nothing_op_gen'" in finding["cause"]
    assert "x_do_thing" in by_hand.run("apply", patch, status=1).err
    assert by_hand.git("status", "--porcelain") == ""

    by_hand.run("apply", patch, "--no-check")
    assert "x_do_thing" in by_hand.read(PYTHON_BUILD).splitlines()[finding["line"] - 1]


def test_applying_a_patch_with_no_op_still_warns_of_a_new_public_name(project, tmp_path):
    function = '\n\n@tf_export("extra")\ndef extra():\n  pass\n'
    patch = tmp_path / "extra.patch"
    patch.write_text(project.diff_for({MANIP_OPS_PY: project.read(MANIP_OPS_PY) + function}))
    assert "[golden-missing]" in project.run("apply", patch).err


def test_what_was_wrong_before_is_not_the_sets(project):
    project.replace(KERNELS_BUILD, 'deps = ["//tensorflow/core:framework"]', 'deps = [":gone"]')
    project.commit({})
    assert check(project, project.write_set("s", add_dep("//tensorflow/core:lib"))) == []


def test_the_bazel_verbs_check_first(project):
    no_bazel = ["--bazel", "no-such-bazel"]  # status 3 shows that the verb got past the check
    project.run("apply", "--mode", "standard")
    project.run("bazel-test", *no_bazel, status=3)

    project.replace(CORE_BUILD, KERNEL_DEP, "")
    assert "kernel-not-linked" in project.run("bazel-build", *no_bazel, status=1).err
    project.run("bazel-test", *no_bazel, "--no-check", status=3)


# Findings and sets


def test_a_finding_points_at_the_sets_own_file_and_can_be_silenced(project, tmp_path):
    folder = shutil.copytree(locations.bundled_folder() / "standard_ops", tmp_path / "mine")
    patch_set = project.at(folder)
    patch_set.replace(f"files/{WRAPPER}", "(x, name=name)", "()")
    annotations = project.run("check", folder, "--format", "github", status=1).out
    assert annotations.startswith(
        f"::error file=mine/files/{WRAPPER},line=19,title=wrong-arguments::"
    )
    assert check(project, folder, "--ignore", "wrong-arguments") == []

    patch_set.replace("patchset.toml", "format = 1", 'format = 1\nignore = ["wrong-argument"]')
    assert "did you mean 'wrong-arguments'" in project.run("check", folder, status=2).err

    patch_set.replace("patchset.toml", "wrong-argument", "wrong-arguments")
    project.run("apply", folder)
    assert check(project) == []
    assert check(project, "--op", "XDoNothing") == []


def test_a_misfit_is_a_finding_at_its_entry(project):
    patch_set = project.write_set("s", add_dep(":manip", rule="rol_op"))
    (finding,) = check(project, patch_set, status=1)
    assert finding["code"] == "does-not-fit"
    assert finding["file"].endswith("/patchset.toml")
    assert finding["line"] == 4


def test_a_set_for_other_releases_is_a_finding_too(project):
    (finding,) = check(project, project.write_set("s", 'tensorflow = "<2"'), status=1)
    assert finding["code"] == "does-not-fit"
    assert finding["cause"].startswith("s: it is for TensorFlow <2")


# --fix


def test_fix_wires_bare_sources_as_apply_does(any_layout):
    project = any_layout
    project.run("apply", "--mode", "standard", "--mode", "xla")
    wired = project.snapshot()
    project.run("revert", "--forget")
    project.git("checkout", "-q", "--", ".")  # which leaves only the new files

    bare = project.snapshot()
    project.run("check", "--fix", "--dry-run", status=1)
    assert project.snapshot() == bare

    assert codes_of(check(project, "--fix")) == set()
    differing = {path for path, file in project.snapshot().items() if file != wired[path]}
    assert differing <= {places.GRADIENT_EXCLUSIONS}  # only a manifest can state those


@pytest.mark.parametrize("mistake", MISSING_WIRING.values(), ids=MISSING_WIRING)
def test_fix_adds_one_missing_link_to_a_committed_op(by_hand, mistake):
    mistake.make(by_hand)
    by_hand.commit({})
    result = by_hand.run("check", "--op", "XDoNothing", "--fix", "--format", "json")
    document = json.loads(result.out)
    assert document["fixes"]
    assert document["findings"] == []
