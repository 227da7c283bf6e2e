"""A set is changed with some names in use, and must go on serving the others, or say so."""

import pytest

from scenario import NOTES, numbered

VERSION = "tensorflow/core/public/version.h"
FOUR = numbered(9).replace("4", "four")
FIVE = numbered(9).replace("5", "five")


@pytest.fixture
def project(project):
    project.commit({NOTES: numbered(9), "other.txt": numbered(9)})
    project.git("tag", "old")
    return project


def series(project, *patches):
    """Write a set. Each patch is a name, a diff and a condition."""
    body = ""
    files = {}
    for name, diff, when in patches:
        files[f"{name}.patch"] = diff
        body += f'\n[[patch]]\nsource = "{name}.patch"\n'
        if when:
            body += f'when = "{when}"\n'
    return project.write_set("pkg", body, extra=files)


def changing(project, text, path=NOTES):
    return project.diff_for({path: text}, ids=False)


def release(project, files):
    project.commit({VERSION: project.read(VERSION).replace("16", "17"), **files})
    project.git("tag", "new")


@pytest.fixture
def twins(project):
    """A set in which two patches make one change, under conditions that can both hold."""
    diff = changing(project, FOUR)
    return series(project, ("gpu", diff, "cuda"), ("linux", diff, "not win"))


def test_a_port_keeps_a_patch_that_only_a_conditional_one_made_redundant(project, twins):
    release(project, {})
    project.run("rebase", twins, "--from", "old", "--onto", "new", "--with", "cuda")
    project.run("apply", twins)
    assert project.read(NOTES) == FOUR


def test_a_recipe_keeps_a_patch_that_only_a_conditional_one_made_redundant(
    project, twins, tmp_path
):
    project.run("export", twins, "--with", "cuda", "--format", "conda", "--out", "out")
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"gpu.patch", "linux.patch"}


@pytest.mark.parametrize("how", [[], ["--until", "all"]], ids=["whole", "partial"])
def test_capture_names_a_left_out_patch_that_it_breaks(project, how):
    everywhere = changing(project, FOUR, "other.txt")
    folder = series(project, ("all", everywhere, ""), ("gpu", changing(project, FIVE), "cuda"))
    project.run("apply", folder, *how)
    project.replace(NOTES, "5", "cinq")
    assert "gpu.patch does not fit with cuda" in project.run("capture", "--into", "pkg:all").err


def test_capture_says_that_a_patch_now_rests_on_a_conditional_one(project):
    everywhere = changing(project, FOUR, "other.txt")
    folder = series(project, ("gpu", changing(project, FIVE), "cuda"), ("all", everywhere, ""))
    project.run("apply", folder, "--with", "cuda")
    project.replace(NOTES, "five", "cinq")
    assert "all.patch does not fit with no name" in project.run("capture", "--into", "pkg:all").err


def test_a_drop_names_a_left_out_patch_that_rested_on_it(project):
    first = changing(project, FOUR)
    project.commit({NOTES: FOUR})
    second = changing(project, FOUR.replace("four", "vier"))
    project.commit({NOTES: numbered(9)})
    folder = series(project, ("all", first, ""), ("gpu", second, "cuda"))
    assert "gpu.patch does not fit with cuda" in project.run("rebase", folder, "--drop", "all").err


def test_a_port_says_that_a_variant_rests_on_a_conditional_patch(project):
    late = numbered(9).replace("9", "nine")
    gpu = changing(project, numbered(9).replace("2", "two"))
    folder = series(project, ("gpu", gpu, "cuda"), ("all", changing(project, late), ""))
    release(project, {NOTES: numbered(9).replace("9", "neun")})
    options = ["--from", "old", "--onto", "new", "--with", "cuda"]
    project.run("rebase", folder, *options, status=1)
    project.write(NOTES, late.replace("2", "zwei"))
    assert "all.patch does not fit with no name" in project.run("rebase", "--continue").err


def test_until_a_left_out_patch_says_what_it_is_for(project, twins):
    assert "`cuda`" in project.run("apply", twins, "--until", "gpu", status=1).err
