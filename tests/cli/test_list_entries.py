"""`list SET` and `diff SET:PATCH`."""

import pytest

from scenario import NOTES, add_dep, numbered

FOUR = numbered(20).replace("\n4\n", "\nfour\n")
MAIL_HEAD = "From: =?UTF-8?q?Zo=C3=AB?= <z@example.invalid>\nSubject: [PATCH 1/2] Say four\n\n---\n"


@pytest.fixture
def pkg(project):
    """A set with a patch for each result, on a tree that has moved since they were made."""
    names = ["fits", "merged", "upstream", "partly", "conflict", "gpu", "old"]
    project.commit({f"tensorflow/{name}": numbered(20) for name in names})
    patches = {}
    for name in names:
        text = FOUR + "more\n" if name == "partly" else FOUR
        patches[f"{name}.patch"] = MAIL_HEAD + project.diff_for({f"tensorflow/{name}": text})
    patches["again.patch"] = patches["fits.patch"]
    keys = {"gpu.patch": 'when = "cuda"\n', "old.patch": 'tensorflow = "<2"\n'}
    body = "".join(f'[[patch]]\nsource = "{name}"\n{keys.get(name, "")}' for name in patches)
    project.commit(
        {
            "tensorflow/fits": "moved\n" + numbered(20),
            "tensorflow/merged": numbered(20).replace("\n2\n", "\ntwo\n"),
            "tensorflow/upstream": FOUR,
            "tensorflow/partly": FOUR,
            "tensorflow/conflict": numbered(20).replace("\n4\n", "\nvier\n"),
            "tensorflow/gpu": FOUR,
        }
    )
    return project.write_set("pkg", body + add_dep(":x"), files={"new.txt": "x"}, extra=patches)


def entries(project, *arguments):
    (patch_set,) = project.run("list", *arguments, "--json").json["sets"]
    return {entry["name"]: entry for entry in patch_set["entries"]}


def test_each_entry_gets_its_own_result_and_one_left_out_gets_no_other(project, pkg):
    listed = entries(project, pkg, "--tree", project.root)
    assert {name: entry["result"] for name, entry in listed.items()} == {
        "tensorflow/new.txt": "fits",
        "fits.patch": "fits",
        "merged.patch": "merged",
        "upstream.patch": "already-upstream",
        "partly.patch": "partly-upstream",
        "conflict.patch": "conflict",
        "gpu.patch": "left-out",
        "old.patch": "left-out",
        "again.patch": "redundant",
        "tensorflow/core/kernels/BUILD": "fits",
    }
    listed = entries(project, pkg, "--tree", project.root, "--rev", "HEAD", "--with", "cuda")
    assert listed["gpu.patch"]["result"] == "already-upstream"
    assert "tensorflow/conflict:4" in project.run("list", pkg, "--tree", project.root).out


def test_with_no_tree_there_is_no_result(project, pkg):
    entry = entries(project, pkg)["gpu.patch"]
    assert (entry["subject"], entry["author"]) == ("Say four", "Zoë <z@example.invalid>")
    assert (entry["when"], entry["result"]) == ("cuda", None)
    assert "RESULT" not in project.run("list", pkg).out


@pytest.mark.parametrize(
    ("path", "names"),
    [
        ("tensorflow/fits", ["fits.patch", "again.patch"]),
        ("gpu", ["gpu.patch"]),
        ("core/", ["tensorflow/core/kernels/BUILD"]),
        ("*.txt", ["tensorflow/new.txt"]),
        ("its", []),
    ],
)
def test_touching_finds_files_folders_and_patterns(project, pkg, path, names):
    assert list(entries(project, pkg, "--touching", path)) == names


def test_touching_finds_the_files_that_wiring_edits(project):
    listed = entries(project, "standard_ops", "--tree", project.root, "--touching", "kernels/BUILD")
    assert list(listed) == ["XDoNothing"]


def test_an_option_for_a_set_is_not_ignored_without_one(project):
    assert "Name a set" in project.run("list", "--touching", NOTES, status=2).err


def test_one_patch_is_shown_despite_a_conflict_in_another(project, pkg):
    diff = project.run("diff", f"{pkg}:merg")
    assert diff.out.count("diff --git") == 1
    project.git("apply", stdin=diff.raw)

    assert "left out" in project.run("diff", f"{pkg}:gpu", status=1).err
    assert "does not fit" in project.run("diff", f"{pkg}:conflict.patch", status=1).err
    assert "did you mean 'fits.patch'" in project.run("diff", f"{pkg}:fit.patch", status=2).err


def test_a_conflict_is_listed_by_its_summary_and_json_has_the_excerpt(project, pkg):
    text = project.run("list", pkg, "--tree", project.root).out
    (summary,) = text.partition("\nconflict.patch:\n")[2].splitlines()
    (problem,) = entries(project, pkg, "--tree", project.root)["conflict.patch"]["problems"]
    assert problem.startswith(summary.strip())
    assert "+four" in problem
