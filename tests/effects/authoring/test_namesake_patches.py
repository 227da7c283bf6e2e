"""Different patches that have one file name, and variants of one patch."""

import tomllib

import pytest

from scenario import numbered

SOURCES = {"cuda": "cuda/fix.patch", "arm": "arm/fix.patch", "all": "fix.patch"}
FIXED = numbered(9).replace("5", "five")


def write_series(project, keys):
    project.commit({f"tensorflow/{name}": numbered(9) for name in SOURCES})
    patches = {}
    body = ""
    for name, source in SOURCES.items():
        patches[source] = project.diff_for({f"tensorflow/{name}": FIXED})
        body += f'[[patch]]\nsource = "{source}"\n{keys.get(name, "")}\n'
    return project.write_set("pkg", body, extra=patches)


def sources(pkg):
    manifest = tomllib.loads((pkg / "patchset.toml").read_text())
    return [table["source"] for table in manifest["patch"]]


def fixed(project):
    return [name for name in SOURCES if project.read(f"tensorflow/{name}") == FIXED]


@pytest.fixture
def pkg(project):
    return write_series(project, {})


def test_dropping_a_patch_leaves_its_namesakes(project, pkg):
    project.run("rebase", pkg, "--drop", "fix.patch")
    assert sources(pkg) == ["cuda/fix.patch", "arm/fix.patch"]
    assert "several" in project.run("rebase", pkg, "--drop", "fix.patch", status=2).err


def test_until_stops_at_the_patch_with_that_path(project, pkg):
    project.run("apply", pkg, "--until", "fix.patch")
    assert fixed(project) == ["cuda", "arm", "all"]
    project.run("apply", pkg, "--until", "arm/fix.patch")
    assert fixed(project) == ["cuda", "arm"]


def test_a_conflict_is_captured_into_its_own_patch(project, pkg):
    project.commit({"tensorflow/all": numbered(9).replace("5", "cinq")})
    project.run("apply", pkg, "--markers", status=1)
    project.write("tensorflow/all", FIXED)
    project.run("capture")
    assert "-cinq" in (pkg / "fix.patch").read_text()


def test_variants_go_together_and_a_namesake_does_not(project):
    pkg = write_series(project, {"cuda": 'tensorflow = "<2"', "arm": 'tensorflow = ">=2"'})
    project.run("apply", pkg, "--until", "cuda/fix.patch")
    assert fixed(project) == ["arm"]
    assert not project.run("apply", pkg, "--until", "cuda/fix.patch", "--json").json["files"]
    project.run("rebase", pkg, "--drop", "arm/fix.patch")
    assert sources(pkg) == ["fix.patch"]


def test_a_namesake_does_not_get_another_patchs_comment(project, tmp_path):
    pkg = write_series(project, {"cuda": '# For CUDA.\ntensorflow = ">=2"'})
    project.run("export", pkg, "--out", "out")
    assert (tmp_path / "out/series").read_text().count("For CUDA") == 1


def test_ported_namesakes_each_keep_their_own_variant(project, pkg):
    project.git("tag", "v2.16.1")
    project.replace("tensorflow/core/public/version.h", "16", "17")
    moved_on = numbered(9).replace("3", "three")
    project.commit({"tensorflow/cuda": moved_on, "tensorflow/arm": moved_on})
    project.run("rebase", pkg, "--from", "v2.16.1", "--onto", "HEAD")
    assert len(sources(pkg)) == 5
    project.run("rebase", pkg, "--drop", "arm/fix.patch")
    assert sources(pkg) == ["cuda/fix.patch", "2.17/cuda/fix.patch", "fix.patch"]
