"""Pins, checkout, matrix and bisect, on a repository of sample trees."""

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

TAGS = {layout: f"v{found.release}" for layout, found in LAYOUTS.items()}
LIB = "//tensorflow/core:lib"


@pytest.fixture
def upstream(samples, tmp_path, capfdbinary, monkeypatch):
    """The pins file beside it has commits for all but the last."""
    monkeypatch.chdir(tmp_path)
    git(tmp_path, "init", "-q", "--bare", "upstream")
    text = f'format = 1\n# mine\nrepository = "file://{tmp_path}/upstream"\n'
    for layout, tag in TAGS.items():
        git(tmp_path / "upstream", "fetch", "-q", samples / layout, f"main:refs/heads/{layout}")
        git(tmp_path / "upstream", "tag", "-am", tag, tag, layout)
        commit = git(samples / layout, "rev-parse", "HEAD").strip()
        text += f'\n[[release]]\ntag = "{tag}"\n' + f'commit = "{commit}"\n' * (layout != "2.22")
    (tmp_path / "pins.toml").write_text(text)
    monkeypatch.setenv("TFPATCH_PINS", str(tmp_path / "pins.toml"))
    return Project(tmp_path / "upstream", capfdbinary, is_tree=False)


@pytest.fixture
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TFPATCH_CACHE", str(tmp_path / "cache"))


def grid(document):
    return {(cell["release"], cell["set"]): cell["result"] for cell in document["cells"]}


def test_the_bundled_pins():
    found = pins.load()
    assert (
        found.find("2.15") == found.find("v2.15") == found.find("2.15.1") == found.find("v2.15.1")
    )
    assert (found.find("2.1").tag, found.find("2.10").tag) == ("v2.1.4", "v2.10.1")
    assert all(pin.python and pin.wheel == pin.version for pin in found.releases)


def test_one_command_goes_from_nothing_to_a_patched_release(upstream, own_cache):
    root = upstream.run("apply", "--mode", "all", "--release", "2.16", "--json").json["tree"]
    assert git(root, "rev-parse", "--is-shallow-repository") == "true\n"
    shutil.rmtree(upstream.root)
    assert upstream.run("checkout", "v2.16.1").out == f"{root}\n"
    assert len(upstream.run("status", "--release", "2.16.1", "--json").json["sets"]) == 3
    assert (
        "do not go together"
        in upstream.run("status", "--release", "2.16", "--tree", root, status=2).err
    )


def test_a_release_runs_none_of_its_code(upstream, own_cache, project, tmp_path):
    project.write("hooks/post-checkout", f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    (project.root / "hooks/post-checkout").chmod(0o755)
    project.commit({})
    project.git("tag", "v2.22.0")
    upstream.run("checkout", "2.22", "--repository", project.root)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "address", ["https://me:a/b@host/x", "https://host/x?token=b", "https://b@host/x"]
)
def test_an_address_is_shown_without_credentials(address):
    assert store.shown(f"cannot reach {address} now") == "cannot reach https://host/x now"


def test_a_moved_tag_is_an_error(upstream, own_cache):
    upstream.run("checkout", "2.22")
    for tag in ("v2.16.1", "v2.22.0"):
        upstream.git("tag", "-f", tag, "v2.8.4^{}")
    assert "and its pin is" in upstream.run("checkout", "2.16", status=1).err
    assert upstream.run("pins", "--verify", status=1).err.count("and its pin is") == 2
    cells = grid(upstream.run("matrix", "xla", "--tree", upstream.root, "--json", status=1).json)
    assert (cells["v2.16.1", "xla"], cells["v2.8.4", "xla"]) == ("failed", "passed")


def test_a_remembered_commit_is_written_to_the_pins(upstream, own_cache, tmp_path):
    assert upstream.run("pins", "--write", "--json").json["written"] == []
    commit = upstream.run("checkout", "2.22", "--json").json["commit"]
    before = (tmp_path / "pins.toml").read_text()
    upstream.run("pins", "--write")
    assert (tmp_path / "pins.toml").read_text() == f'{before}commit = "{commit}"\n'


def test_with_no_network_it_says_so_in_one_line(upstream, own_cache):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://me:secret@127.0.0.1:{closed.getsockname()[1]}/tensorflow"
        err = upstream.run("checkout", "2.16", "--repository", address, status=3).err
        document = upstream.run("matrix", "xla", "--repository", address, "--json", status=3).json
    assert err.splitlines()[-1].startswith("error: cannot fetch")
    assert set(grid(document).values()) == {"not-run"}
    assert "secret" not in err + str(document)


def test_checkouts_at_once_and_after_an_interruption(upstream, own_cache):
    command = [sys.executable, "-m", "tfpatch", "checkout"]
    children = [
        subprocess.Popen([*command, name], stdout=subprocess.PIPE)
        for name in ("2.16", "2.16", "2.8")
    ]
    first, second, other = (child.communicate()[0].decode().strip() for child in children)
    assert ([child.returncode for child in children], first) == ([0, 0, 0], second)
    (Path(other).parent / "complete").unlink()
    shutil.rmtree(Path(other) / "tensorflow/core")
    (Path(other).parents[1] / "objects/repository.git/shallow.lock").touch()
    for name in ("2.8", "1.15"):
        assert git(upstream.run("checkout", name).out.strip(), "status", "--short") == ""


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


def test_a_broken_set_fails_in_the_right_cells(upstream, own_cache, tmp_path):
    upstream.write_set(
        "base", add_dep(LIB, "manip_ops", "tensorflow/python/ops/BUILD").replace(LIB, ":math_ops")
    )
    upstream.write_set("on_top", 'requires = ["base"]')
    upstream.write_set("new_only", 'tensorflow = ">=2.16"\n' + add_dep(LIB))
    upstream.write_set("unreadable", 'ignore = ["no-kernal"]\ntensorflow = "==2.16.*"')
    upstream.write_set("typo", add_dep("<b>|x") + 'tensorflow = "==2.22.*"')
    reports = ("--junit", "junit.xml", "--summary", "summary.md", "--json-file", "matrix.json")
    result = upstream.run("matrix", "--patches", "sets", *reports, status=1)
    cells = grid(json.loads((tmp_path / "matrix.json").read_text()))
    assert {
        tag: [cells[tag, name] for name in ("base", "on_top", "new_only", "typo")]
        for tag in TAGS.values()
    } == {
        "v1.15.5": ["failed", "not-run", "not-applicable", "passed"],
        "v2.8.4": ["failed", "not-run", "not-applicable", "passed"],
        "v2.16.1": ["passed"] * 4,
        "v2.22.0": ["passed", "passed", "passed", "failed"],
    }
    assert "v2.8.4, base: failed (check)\n" in result.out
    counts = ElementTree.parse(tmp_path / "junit.xml").getroot().attrib
    assert (counts["tests"], counts["failures"], counts["skipped"]) == ("20", "4", "7")
    assert "<b>" not in (tmp_path / "summary.md").read_text()
    assert [
        pin["tag"] for pin in upstream.run("pins", "sets/new_only", "--json").json["releases"]
    ] == [
        "v2.16.1",
        "v2.22.0",
    ]
    upstream.run("matrix", "sets/new_only", "--rev", "2.8", status=3)
    upstream.run("matrix", "sets/new_only", "--rev", "2.22")


def test_bisect_finds_the_commit_inside_a_merge(project):
    folder = project.write_set("s", add_dep(LIB))
    project.git("checkout", "-qb", "release")
    project.commit({"release": "1"})
    project.git("checkout", "-qb", "side", "main")
    project.commit({"side": "1"})
    project.commit(
        {KERNELS_BUILD: project.read(KERNELS_BUILD).replace('name = "roll_op"', 'name = "rolled"')}
    )
    culprit = project.git("rev-parse", "HEAD").strip()
    project.commit({"side": "2"})
    project.git("checkout", "-q", "main")
    for number in range(9):
        project.commit({"main": str(number)})
        if number == 5:
            project.git("merge", "-q", "--no-edit", "side")
    found = project.run("bisect", folder, "--good", "release", "--bad", "main", "--json").json
    assert (found["commit"], "no rule named 'roll_op'" in found["cause"]) == (culprit, True)
    assert (
        "pass on main~5"
        in project.run("bisect", folder, "--good", "release", "--bad", "main~5", status=1).err
    )


def job(tmp_path, *arguments):
    script = Path(__file__).parents[2] / "ci/matrix"
    environment = {**os.environ, "GITHUB_STEP_SUMMARY": str(tmp_path / "step.md")}
    done = subprocess.run([script, "--repository", "upstream", *arguments], env=environment)
    return done.returncode, grid(json.loads((tmp_path / "reports/matrix.json").read_text()))


def test_the_ci_script_checks_every_pin(upstream, tmp_path):
    status, cells = job(tmp_path)
    assert (status, list(cells.values())) == (0, ["passed"] * 12)
    assert (tmp_path / "step.md").read_text().count("✅") == 12


@pytest.mark.wheel
def test_the_ci_script_tries_what_a_wheel_can_run(upstream, tmp_path):
    status, cells = job(tmp_path, "--depth", "try", "--release", "1.15")
    assert (status, {name: result for (_, name), result in cells.items()}) == (
        0,
        {"standard_ops": "passed", "user_ops": "passed", "xla": "not-run"},
    )


@pytest.fixture
def blobless(upstream, tmp_path, monkeypatch):
    """A bare clone that has no file's contents, under a config that refuses bare repositories."""
    upstream.git("config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", "--bare", "--filter=blob:none", upstream.root.as_uri(), "blobless")
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", "safe.bareRepository")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", "explicit")
    return tmp_path / "blobless"


def test_a_blobless_clone_serves_checkout_and_the_matrix(upstream, blobless, own_cache, samples):
    root = Path(upstream.run("checkout", "2.8", "--repository", blobless).out.strip())
    assert (root / KERNELS_BUILD).read_bytes() == (samples / "2.8" / KERNELS_BUILD).read_bytes()
    cells = upstream.run("matrix", "user_ops", "--tree", blobless, "--json").json["cells"]
    assert [cell["result"] for cell in cells] == ["passed"] * len(TAGS)
    with store.scratch_tree(blobless, cells[0]["commit"], "first", print) as root:
        assert (root / KERNELS_BUILD).read_bytes() == (
            samples / "1.15" / KERNELS_BUILD
        ).read_bytes()


def test_a_blobless_clone_that_is_cut_off_is_a_fault_and_not_a_failure(
    upstream, blobless, own_cache
):
    shutil.rmtree(upstream.root)
    result = upstream.run("matrix", "user_ops", "--tree", blobless, "--release", "2.8", status=3)
    assert "is a partial clone, and cannot get its files from origin" in result.out
