"""Pins, checkout and the matrix, on a repository of sample trees."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from scenario import KERNELS_BUILD, Project, add_dep, git
from tfpatch.effects.releases import pins, store
from tfpatch.effects.sample.layouts import LAYOUTS

LIB = "//tensorflow/core:lib"
TAGS = {name: f"v{layout.release}" for name, layout in LAYOUTS.items()}
_UNPINNED_LAYOUT = "2.22"


@pytest.fixture
def upstream(samples, tmp_path, capfdbinary, monkeypatch):
    """A bare repository with a branch and a tag for each sample.

    TFPATCH_PINS names a file beside it, which states the commit of each tag but the newest.
    """
    monkeypatch.chdir(tmp_path)
    git(tmp_path, "init", "-q", "--bare", "upstream")
    repository = Project(tmp_path / "upstream", capfdbinary, is_tree=False)

    pins_text = f'format = 1\n# mine\nrepository = "file://{repository.root}"\n'
    for layout, tag in TAGS.items():
        repository.git("fetch", "-q", samples / layout, f"main:refs/heads/{layout}")
        repository.git("tag", "-am", tag, tag, layout)
        pins_text += f'\n[[release]]\ntag = "{tag}"\n'
        if layout != _UNPINNED_LAYOUT:
            commit = git(samples / layout, "rev-parse", "HEAD").strip()
            pins_text += f'commit = "{commit}"\n'

    (tmp_path / "pins.toml").write_text(pins_text)
    monkeypatch.setenv("TFPATCH_PINS", str(tmp_path / "pins.toml"))
    return repository


@pytest.fixture
def own_cache(monkeypatch, tmp_path):
    """An empty cache, so that no release is there already and none is left for other tests."""
    monkeypatch.setenv("TFPATCH_CACHE", str(tmp_path / "cache"))


def grid(matrix):
    """Return the results in a matrix's JSON, by release and set."""
    return {(cell["release"], cell["set"]): cell["result"] for cell in matrix["cells"]}


# Pins


def test_a_bundled_pin_is_found_by_any_spelling():
    bundled = pins.load()
    for spelling in ("2.15", "v2.15", "2.15.1", "v2.15.1"):
        assert bundled.find(spelling).tag == "v2.15.1"
    assert bundled.find("2.1").tag == "v2.1.4"
    assert bundled.find("2.10").tag == "v2.10.1"


def test_each_bundled_pin_has_a_python_and_its_own_wheel():
    for pin in pins.load().releases:
        assert pin.python
        assert pin.wheel == pin.version


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "format = 2\nnew = 1", "has format 2"),
        ('tag = "v2.8.4"', 'tag = "v2.8.4"\npython = 3.10', "cannot be told from"),
        ('tag = "v2.8.4"', 'tag = "--upload-pack=x"', "name of a tag"),
        ('tag = "v2.8.4"', 'tag = "v2.16.1"', "pinned twice"),
        ("commit", "comit", "did you mean 'commit'"),
        ('"file://', '"-o', "neither a folder nor"),
    ],
)
def test_a_bad_pins_file_names_its_cause(upstream, tmp_path, old, new, message):
    upstream.at(tmp_path).replace("pins.toml", old, new)
    assert message in upstream.run("pins", status=2).err


def test_only_the_pins_that_a_set_serves_are_listed(upstream):
    folder = upstream.write_set("new_only", 'tensorflow = ">=2.16"')
    releases = upstream.run("pins", folder, "--json").json["releases"]
    assert [pin["tag"] for pin in releases] == ["v2.16.1", "v2.22.0"]


def test_a_remembered_commit_is_written_to_the_pins(upstream, own_cache, tmp_path):
    assert upstream.run("pins", "--write", "--json").json["written"] == []
    commit = upstream.run("checkout", "2.22", "--json").json["commit"]
    before = (tmp_path / "pins.toml").read_text()

    upstream.run("pins", "--write")

    assert (tmp_path / "pins.toml").read_text() == f'{before}commit = "{commit}"\n'


def test_a_moved_tag_is_an_error(upstream, own_cache):
    # The newest pin states no commit, so the cache's memory of it is what counts.
    upstream.run("checkout", "2.22")
    for tag in ("v2.16.1", "v2.22.0"):
        upstream.git("tag", "-f", tag, "v2.8.4^{}")

    assert "and its pin is" in upstream.run("checkout", "2.16", status=1).err
    assert upstream.run("pins", "--verify", status=1).err.count("and its pin is") == 2

    cells = grid(upstream.run("matrix", "xla", "--tree", upstream.root, "--json", status=1).json)
    assert cells["v2.16.1", "xla"] == "failed"
    assert cells["v2.8.4", "xla"] == "passed"


# Checkout


def test_one_command_goes_from_nothing_to_a_patched_release(upstream, own_cache):
    root = upstream.run("apply", "--mode", "all", "--release", "2.16", "--json").json["tree"]
    assert git(root, "rev-parse", "--is-shallow-repository") == "true\n"

    # Later commands need only the cache.
    shutil.rmtree(upstream.root)
    assert upstream.run("checkout", "v2.16.1").out == f"{root}\n"
    assert len(upstream.run("status", "--release", "2.16.1", "--json").json["sets"]) == 3

    clash = upstream.run("status", "--release", "2.16", "--tree", root, status=2)
    assert "do not go together" in clash.err


def test_a_release_runs_none_of_its_code(upstream, own_cache, project, tmp_path):
    project.write("hooks/post-checkout", f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    (project.root / "hooks/post-checkout").chmod(0o755)
    project.commit({})
    project.git("tag", "v2.22.0")

    upstream.run("checkout", "2.22", "--repository", project.root)

    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "address",
    ["https://me:a/b@host/x", "https://host/x?token=b", "https://b@host/x"],
)
def test_an_address_is_shown_without_credentials(address):
    message = store.without_credentials(f"cannot reach {address} now")
    assert message == "cannot reach https://host/x now"


def test_with_no_network_it_says_so_in_one_line(upstream, own_cache):
    # A port that is bound, and not listened on, refuses every connection.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        _, port = closed.getsockname()
        address = f"http://me:secret@127.0.0.1:{port}/tensorflow"
        checkout = upstream.run("checkout", "2.16", "--repository", address, status=3)
        matrix = upstream.run("matrix", "xla", "--repository", address, "--json", status=3)

    assert checkout.err.splitlines()[-1].startswith("error: cannot fetch")
    assert set(grid(matrix.json).values()) == {"not-run"}
    assert "secret" not in checkout.err + matrix.out


def check_out_at_once(*versions):
    """Start one process for each version, and return the folders that they print."""
    children = []
    for version in versions:
        command = [sys.executable, "-m", "tfpatch", "checkout", version]
        children.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))

    outputs = [child.communicate()[0] for child in children]
    assert {child.returncode for child in children} == {0}
    return [Path(output.strip()) for output in outputs]


def test_checkouts_at_once_and_after_an_interruption(upstream, own_cache):
    first, second, other = check_out_at_once("2.16", "2.16", "2.8")
    assert first == second

    # A killed process leaves half a checkout, and a lock of git's.
    (other.parent / "complete").unlink()
    shutil.rmtree(other / "tensorflow/core")
    (other.parents[1] / "objects/repository.git/shallow.lock").touch()

    for version in ("2.8", "1.15"):
        root = upstream.run("checkout", version).out.strip()
        assert git(root, "status", "--short") == ""


# The matrix


def test_a_broken_set_fails_in_the_right_cells(upstream, own_cache, tmp_path):
    # The first set edits a package that the two older layouts lack.
    upstream.write_set("base", add_dep(":math_ops", "manip_ops", "tensorflow/python/ops/BUILD"))
    upstream.write_set("on_top", 'requires = ["base"]')
    upstream.write_set("new_only", 'tensorflow = ">=2.16"\n' + add_dep(LIB))
    upstream.write_set("unreadable", 'ignore = ["no-kernal"]\ntensorflow = "==2.16.*"')
    upstream.write_set("typo", add_dep("<b>|x") + 'tensorflow = "==2.22.*"')

    reports = ("--junit", "junit.xml", "--summary", "summary.md", "--json-file", "matrix.json")
    result = upstream.run("matrix", "--patches", "sets", *reports, status=1)

    cells = grid(json.loads((tmp_path / "matrix.json").read_text()))
    rows = {}
    for tag in TAGS.values():
        rows[tag] = [cells[tag, name] for name in ("base", "on_top", "new_only", "typo")]
    assert rows == {
        "v1.15.5": ["failed", "not-run", "not-applicable", "passed"],
        "v2.8.4": ["failed", "not-run", "not-applicable", "passed"],
        "v2.16.1": ["passed", "passed", "passed", "passed"],
        "v2.22.0": ["passed", "passed", "passed", "failed"],
    }
    assert "v2.8.4, base: failed (check)\n" in result.out

    counts = ElementTree.parse(tmp_path / "junit.xml").getroot().attrib
    assert (counts["tests"], counts["failures"], counts["skipped"]) == ("20", "4", "7")
    assert "<b>" not in (tmp_path / "summary.md").read_text()


def test_a_matrix_in_which_no_set_applies_has_not_passed(upstream, own_cache):
    folder = upstream.write_set("new_only", 'tensorflow = ">=2.16"\n' + add_dep(LIB))
    upstream.run("matrix", folder, "--rev", "2.8", status=3)
    upstream.run("matrix", folder, "--rev", "2.22")


def test_one_revision_that_cannot_be_got_keeps_the_matrix_from_passing(upstream, own_cache):
    revisions = ("--rev", "2.16", "--rev", "missing", "--tree", upstream.root)
    matrix = upstream.run("matrix", "user_ops", *revisions, "--json", status=3).json
    assert list(grid(matrix).values()) == ["passed", "not-run"]


@pytest.mark.parametrize("option", ["--json-file", "--junit"])
def test_a_matrix_that_cannot_start_leaves_no_earlier_pass_behind(project, tmp_path, option):
    report = tmp_path / "report"
    project.run("matrix", "user_ops", "--rev", "HEAD", option, report)
    assert report.exists()
    project.run("matrix", "no_such_set", "--rev", "HEAD", option, report, status=2)
    assert not report.exists()


def run_ci_script(tmp_path, *arguments):
    """Run ci/matrix as a job on GitHub would, and return the grid of its report."""
    script = Path(__file__).parents[2] / "ci/matrix"
    environment = {**os.environ, "GITHUB_STEP_SUMMARY": str(tmp_path / "step.md")}
    subprocess.run([script, "--repository", "upstream", *arguments], env=environment, check=True)
    return grid(json.loads((tmp_path / "reports/matrix.json").read_text()))


def test_the_ci_script_checks_every_pin(upstream, tmp_path):
    cells = run_ci_script(tmp_path)
    assert list(cells.values()) == ["passed"] * 12
    assert (tmp_path / "step.md").read_text().count("✅") == 12


@pytest.mark.wheel
def test_the_ci_script_tries_what_a_wheel_can_run(upstream, tmp_path):
    assert run_ci_script(tmp_path, "--depth", "try", "--release", "1.15") == {
        ("v1.15.5", "standard_ops"): "passed",
        ("v1.15.5", "user_ops"): "passed",
        ("v1.15.5", "xla"): "not-run",
    }


# Partial clones


@pytest.fixture
def blobless(upstream, tmp_path, monkeypatch):
    """A bare clone that has no file's contents, under a config that refuses bare repositories."""
    upstream.git("config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", "--bare", "--filter=blob:none", upstream.root.as_uri(), "blobless")
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", "safe.bareRepository")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", "explicit")
    return tmp_path / "blobless"


def kernels_build_in(root):
    return (root / KERNELS_BUILD).read_bytes()


def test_a_blobless_clone_serves_checkout_and_the_matrix(upstream, blobless, own_cache, samples):
    root = Path(upstream.run("checkout", "2.8", "--repository", blobless).out.strip())
    assert kernels_build_in(root) == kernels_build_in(samples / "2.8")

    cells = upstream.run("matrix", "user_ops", "--tree", blobless, "--json").json["cells"]
    assert [cell["result"] for cell in cells] == ["passed"] * len(TAGS)

    # The matrix builds in such a tree at its greater depths.
    with store.scratch_tree(blobless, cells[0]["commit"], "first", print) as root:
        assert kernels_build_in(root) == kernels_build_in(samples / "1.15")


def test_a_blobless_clone_that_is_cut_off_is_a_fault_and_no_failure(upstream, blobless, own_cache):
    shutil.rmtree(upstream.root)
    result = upstream.run("matrix", "user_ops", "--tree", blobless, "--release", "2.8", status=3)
    assert "is a partial clone, and cannot get its files from origin" in result.out
