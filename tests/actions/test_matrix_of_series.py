"""The matrix for sets of plain patches: combinations, sets apart, and what upstream has taken."""

from xml.etree import ElementTree

import pytest

from scenario import NOTES, numbered

FOUR = numbered(9).replace("4", "four")


@pytest.fixture
def project(project):
    project.commit(dict.fromkeys([NOTES, "tensorflow/gpu.txt", "tensorflow/arm.txt"], numbered(9)))
    project.git("tag", "old")
    return project


def series(project, name, patches, head=""):
    """Write a set. `patches` gives for each name a path, its new text and a condition."""
    body = head
    files = {}
    for patch_name, (path, text, when) in patches.items():
        files[f"{patch_name}.patch"] = project.diff_for({path: text})
        body += f'\n[[patch]]\nsource = "{patch_name}.patch"\n'
        if when:
            body += f'when = "{when}"\n'
    return project.write_set(name, body, extra=files)


@pytest.fixture
def pkg(project):
    patches = {
        "all": (NOTES, FOUR, ""),
        "gpu": ("tensorflow/gpu.txt", FOUR, "cuda"),
        "arm": ("tensorflow/arm.txt", FOUR, "arch == 'arm'"),
    }
    return series(project, "pkg", patches)


def results(report):
    return [cell["result"] for cell in report.json["cells"]]


def test_each_combination_has_its_own_verdict(project, pkg, tmp_path):
    project.commit({"tensorflow/gpu.txt": numbered(9).replace("4", "vier")})
    options = ["--rev", "old", "--rev", "HEAD", "--combination=", "--combination", "cuda,arch=x86"]
    report = project.run("matrix", pkg, *options, "--json", "--junit", "junit.xml", status=1)
    assert [(cell["release"], cell["with"], cell["result"]) for cell in report.json["cells"]] == [
        ("old", [], "passed"),
        ("old", ["arch=x86", "cuda"], "passed"),
        ("HEAD", [], "passed"),
        ("HEAD", ["arch=x86", "cuda"], "failed"),
    ]
    suites = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert len({suite.get("name") for suite in suites}) == 4
    assert "'cuda'" in project.run("matrix", pkg, "--combination", "cdua", status=2).err


def test_the_summary_names_what_upstream_took_and_what_was_left_out(project, pkg, tmp_path):
    project.commit({NOTES: FOUR, "tensorflow/arm.txt": FOUR})
    options = ["--rev", "old", "--rev", "HEAD", "--combination=", "--combination=cuda"]
    report = project.run("matrix", pkg, *options, "--summary", "summary.md")
    taken, not_covered = report.out.split("Upstream has taken:")[1].split("Not covered:")
    assert taken.strip() == "pkg: all.patch (HEAD with no name, HEAD with cuda)"
    assert "arm.patch, which is for `arch == 'arm'`\n" in not_covered
    assert "gpu.patch" not in not_covered
    assert "### Upstream has taken" in (tmp_path / "summary.md").read_text()


def test_a_set_that_is_all_left_out_has_not_passed(project):
    folder = series(project, "gpu", {"gpu": (NOTES, FOUR, "cuda")})
    report = project.run("matrix", folder, "--rev", "HEAD", "--json", status=3)
    assert results(report) == ["not-applicable"]
    project.run("matrix", folder, "--rev", "HEAD", "--with", "cuda")

    on_top = project.write_set("top", 'requires = ["gpu"]', files={"top.txt": "x"})
    report = project.run("matrix", on_top, "--rev", "HEAD", "--json")
    assert results(report) == ["not-applicable", "passed"]


def test_sets_apart_neither_collide_nor_lean_on_each_other(project):
    one = series(project, "one", {"a": (NOTES, FOUR, "")})
    rival = series(project, "rival", {"a": (NOTES, numbered(9).replace("4", "vier"), "")})
    project.write(NOTES, FOUR)
    on_four = {"a": (NOTES, numbered(9).replace("4", "FOUR"), "")}
    leaning = series(project, "leaning", on_four)
    declared = series(project, "declared", on_four, head='requires = ["one"]\n')

    arguments = [one, rival, leaning, declared, "--rev", "old", "--json"]
    stacked = project.run("matrix", *arguments, status=1)
    assert results(stacked) == ["passed", "failed", "passed", "passed"]
    apart = project.run("matrix", *arguments, "--apart", status=1)
    assert results(apart) == ["passed", "passed", "failed", "passed"]
    patches = [cell["patches"][0]["result"] for cell in apart.json["cells"]]
    assert patches == ["fits", "fits", "conflict", "fits"]


@pytest.mark.parametrize("index_file", ["series", "patchset.toml"])
def test_a_patches_folder_that_is_one_series_is_what_runs(project, tmp_path, index_file):
    index_texts = {
        "series": "fix.patch\n",
        "patchset.toml": 'format = 1\nname = "patches"\nversion = "1.0.0"\n'
        '[[patch]]\nsource = "fix.patch"\n',
    }
    beside = project.at(tmp_path)
    beside.write("patches/fix.patch", project.diff_for({NOTES: FOUR}))
    beside.write(f"patches/{index_file}", index_texts[index_file])
    project.commit({NOTES: numbered(9).replace("4", "vier")})
    report = project.run("matrix", "--rev", "old", "--rev", "HEAD", "--json", status=1)
    assert results(report) == ["passed", "failed"]


@pytest.mark.parametrize("path", ["fix.patch", "debian/fix.diff"])
def test_the_bundled_sets_never_pass_for_the_patches_in_the_folder(project, tmp_path, path):
    project.at(tmp_path).write(f"patches/{path}", project.diff_for({NOTES: FOUR}))
    assert "holds no sets" in project.run("matrix", "--rev", "old", status=2).err
