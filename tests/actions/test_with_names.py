"""`--with`, in the verbs that plan and in a checkout's memory."""

import json
import tomllib

import pytest

from scenario import NOTES, numbered

VERSION = "tensorflow/core/public/version.h"
STATE = ".git/tfpatch/state.json"


def appending(word, when):
    return f'[[edit]]\nfile = "{NOTES}"\nappend = "{word}"\nwhen = "{when}"\n'


@pytest.fixture
def project(project):
    project.commit({NOTES: numbered(9)})
    return project


@pytest.fixture
def pkg(project):
    entries = [
        appending("gpu", "build == 'cuda'"),
        appending("power", "ppc"),
        appending("intel", "x86"),
    ]
    return project.write_set("pkg", "".join(entries), files={"always.txt": "x"})


def appended(project):
    return project.read(NOTES).split()[9:]


def test_an_entry_that_is_left_out_is_named_and_not_applied(project, pkg):
    result = project.run("apply", pkg, "--with", "build=cuda")
    assert appended(project) == ["gpu"]
    assert "left out, as it is for `ppc`" in result.err
    assert "with build=cuda" in project.run("status").err


def test_the_checkout_remembers_the_names_in_later_verbs(project, pkg):
    project.run("apply", pkg, "--with", "ppc")
    assert "unchanged" in project.run("apply", pkg).out
    assert "+power" in project.run("diff", pkg).out
    assert "+power" in project.run("diff").out
    assert "with ppc" in project.run("export", pkg, "--out", "out").err
    assert "+power" not in project.run("diff", pkg, "--rev", "HEAD").out

    project.commit({"tensorflow/other.txt": "x"})
    project.write("tensorflow/always.txt", "y")
    project.run("capture")
    assert project.states() == {"pkg": "applied"}
    assert appended(project) == ["power"]


def test_the_names_outlast_a_reset_but_not_a_revert(project, pkg):
    project.run("apply", pkg, "--with", "ppc")
    project.git("reset", "-q", "--hard")
    project.run("apply", pkg)
    assert appended(project) == ["power"]
    project.run("revert")
    project.run("apply", pkg)
    assert appended(project) == []


def test_new_names_replace_the_old_ones(project, pkg):
    project.run("apply", pkg, "--with", "ppc")
    assert "replaced" in project.run("apply", pkg, "--with", "x86").out
    assert appended(project) == ["intel"]
    project.run("apply", pkg, "--with", "x86=")
    assert appended(project) == []


def test_a_name_has_one_value_in_a_checkout(project, pkg):
    other = project.write_set("other", appending("more", "ppc") + appending("fast", "mkl"))
    project.run("apply", pkg, "--with", "ppc", "--with", "build=cuda")
    project.run("apply", other)
    assert appended(project) == ["gpu", "power", "more"]

    sets = project.run("apply", other, "--with", "mkl", "--json").json["sets"]
    assert [changed["result"] for changed in sets] == ["replaced", "replaced"]
    assert appended(project) == ["gpu", "fast"]


def test_the_names_reach_a_required_set(project, pkg):
    top = project.write_set("top", 'requires = ["pkg"]')
    assert "+power" in project.run("diff", top, "--with", "ppc").out
    project.run("apply", top, "--with", "ppc")
    assert appended(project) == ["power"]


@pytest.mark.parametrize("verb", ["apply", "diff", "check"])
@pytest.mark.parametrize(
    ("name", "message"),
    [("ppcc", "did you mean 'ppc'"), ("cuda", "'build=cuda'"), ("build", "with a value")],
)
def test_a_name_that_would_select_nothing_is_an_error(project, pkg, verb, name, message):
    assert message in project.run(verb, pkg, "--with", name, status=2).err


def test_names_without_a_set_are_not_ignored(project, pkg):
    project.run("apply", pkg)
    assert "name a set" in project.run("diff", "--with", "ppc", status=2).err


def test_an_entry_that_a_missing_name_lets_in_gets_a_note(project):
    folder = project.write_set("pkg", appending("gpu", "cuda != 'None'"))
    assert "cuda is not set" in project.run("apply", folder).err


def test_a_bad_condition_is_refused_with_its_line(project):
    folder = project.write_set("pkg", appending("gpu", "open('x')"))
    assert "patchset.toml:4" in project.run("apply", folder, status=2).err


def test_only_a_state_with_names_needs_format_3(project, pkg):
    project.run("apply", project.write_set("plain", files={"plain.txt": "x"}))
    assert json.loads(project.read(STATE))["format"] == 2
    project.run("apply", pkg)
    assert json.loads(project.read(STATE))["format"] == 3

    project.replace(STATE, '"with"', '"later"')
    assert "Upgrade tfpatch" in project.run("status", status=2).err


def test_a_rebase_ports_what_is_selected_and_keeps_the_condition(project):
    project.git("tag", "old")
    patch = project.diff_for({NOTES: numbered(9).replace("4", "four")})
    body = '[[patch]]\nsource = "gpu.patch"\nbase = "old"\nwhen = "cuda"\n'
    folder = project.write_set("pkg", body, extra={"gpu.patch": patch})
    project.replace(VERSION, "16", "17")
    project.commit({NOTES: numbered(9).replace("4", "vier")})

    result = project.run("rebase", folder, "--onto", "HEAD", "--json").json
    assert result["parts"] == []
    assert result["left_out"][0]["when"] == "cuda"

    project.run("rebase", folder, "--onto", "HEAD", "--with", "cuda", status=1)
    project.write(NOTES, numbered(9).replace("4", "both"))
    project.run("rebase", "--continue")
    patches = tomllib.loads((folder / "patchset.toml").read_text())["patch"]
    assert [table["when"] for table in patches] == ["cuda", "cuda"]
    assert "+both" in project.run("diff", folder, "--with", "cuda").out
    assert project.run("diff", folder).out == ""


def test_a_check_names_the_entries_that_it_has_left_out(project, pkg):
    assert "left out, as it is for `ppc`" in project.run("check", pkg).out
    assert len(project.run("check", pkg, "--rev", "HEAD", "--json").json["not_covered"]) == 3
    project.run("apply", pkg, "--with", "ppc")
    assert len(project.run("check", "--json").json["not_covered"]) == 2


def test_a_word_for_false_does_not_select_an_entry(project, pkg):
    assert "ppc=false" in project.run("apply", pkg, "--with", "ppc=no", status=2).err
    project.run("apply", pkg, "--with", "ppc=False", "--with", "x86=1")
    assert appended(project) == ["intel"]


@pytest.mark.parametrize("verb", ["apply", "diff"])
def test_a_misspelt_value_gets_a_warning_and_another_value_gets_none(project, pkg, verb):
    assert "did you mean 'cuda'" in project.run(verb, pkg, "--with", "build=cdua").err
    assert "warning" not in project.run(verb, pkg, "--with", "build=cpu").err
