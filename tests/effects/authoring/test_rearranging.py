"""Dropping, moving, folding and pruning patches, with the manifest's comments kept."""

import pytest
from packaging.specifiers import SpecifierSet

from scenario import NOTES, numbered
from tfpatch.effects.authoring.manifest_blocks import ManifestBlocks
from tfpatch.model.sets import overlaps

HEAD = 'format = 1\nname = "pkg"\nversion = "1.0.0"\n'
A = '\n# Above a.\n[[patch]]\nsource = "a.patch"\n'
B = '\n[[patch]]\n# Within b.\nsource = "b.patch"  # Beside b.\n'
C = '\n# Above c.\n[[patch]]\nsource = "c.patch"\n'
LONE = "\n# --- A heading ---\n"
LINES = numbered(30, first=10)


@pytest.fixture
def series(project):
    """Three mails with no blob ids. b has a line of a as context, and c changes that line again."""
    project.commit({NOTES: LINES})
    patches = {}
    for name, old, new in (("a", "12", "a"), ("b", "14", "b"), ("c", "a", "c")):
        text = project.read(NOTES).replace(f"{old}\n", f"{new}\n")
        head = f"From: {name} <{name}@example.invalid>\nSubject: [PATCH] Do {name}\n\nFor {name}.\n"
        patches[f"{name}.patch"] = f"{head}---\n{project.diff_for({NOTES: text}, ids=False)}"
        project.commit({NOTES: text})
    project.git("reset", "-q", "--hard", "HEAD~3")
    return project.write_set("pkg", A + LONE + B + C, extra=patches)


def manifest(folder):
    return (folder / "patchset.toml").read_text()


def test_a_dropped_patch_takes_only_its_own_comments_and_keeps_its_file(project, series):
    before = project.at(series).snapshot()
    project.run("rebase", series, "--drop", "b", "--dry-run")
    assert project.at(series).snapshot() == before
    assert "patch c.patch no longer fits" in project.run("rebase", series, "--drop", "b").err
    assert manifest(series) == HEAD + A + LONE + C
    assert (series / "b.patch").exists()


def test_a_moved_patch_is_rewritten_where_its_context_changes(project, series):
    diff = project.run("diff", series).out
    unmoved = (series / "c.patch").read_text()
    project.run("rebase", series, "--move", "b", "--before", "a")
    assert manifest(series) == HEAD + B + A + LONE + C
    assert project.run("diff", series).out == diff
    assert (series / "b.patch").read_text().startswith("From: b")
    assert (series / "c.patch").read_text() == unmoved


def test_a_patch_cannot_pass_one_whose_lines_it_changes(project, series):
    before = project.at(series).snapshot()
    assert "the same lines" in project.run("rebase", series, "--move", "a", status=1).err
    assert project.at(series).snapshot() == before


def test_folding_keeps_the_result_both_messages_and_all_comments(project, series):
    diff = project.run("diff", series).out
    project.run("rebase", series, "--fold", "b")
    folded = A.replace("]]\n", "]]\n# Within b.\n# Beside b.\n")
    assert manifest(series) == HEAD + folded + LONE + C
    assert "Do a\n\nFor a.\n\nDo b\n\nFor b.\n---\ndiff" in (series / "a.patch").read_text()
    assert not (series / "b.patch").exists()
    assert project.run("diff", series).out == diff


def test_folding_loses_no_condition_and_no_hunk_that_the_tree_has(project, series):
    project.at(series).append("patchset.toml", 'when = "cuda"\n')
    result = project.run("rebase", series, "--fold", "c", "--with", "cuda", status=1)
    assert "ranges or conditions" in result.err
    project.commit({NOTES: LINES.replace("12", "a")})
    assert "would be lost" in project.run("rebase", series, "--fold", "b", status=1).err


def test_pruning_deletes_the_old_variant_and_hands_its_comments_on(project, series):
    folder = project.at(series)
    folder.write("2.16/a.patch", folder.read("a.patch"))
    variant = '\n[[patch]]\nsource = "2.16/a.patch"\ntensorflow = ">=2.16"\n'
    folder.write("patchset.toml", HEAD + A + 'tensorflow = "<2.16"\n' + variant + B)
    project.run("rebase", series, "--prune-to", "nonsense", status=2)
    project.run("rebase", series, "--prune-to", ">=2.15")
    assert (series / "a.patch").exists()
    project.run("rebase", series, "--prune-to", ">=2.16")
    assert manifest(series) == HEAD + 'tensorflow = ">=2.16"\n\n# Above a.' + variant + B
    assert not (series / "a.patch").exists()
    assert "nothing in" in project.run("rebase", series, "--prune-to", "<2.16", status=2).err


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("<2.16", ">=2.16", False),
        ("!=2.16.*", "==2.16.*", False),
        ("!=2.16.*", ">=2.16", True),
        ("!=2.16.0", "==2.16.*", True),
        (">2.16.1", "<2.16.2", False),
        (">2.16.1", "<2.17", True),
    ],
)
def test_ranges_overlap_only_where_a_release_can_lie(one, other, expected):
    assert overlaps.overlap(SpecifierSet(one), SpecifierSet(other)) is expected


def test_text_in_a_string_is_no_header_and_no_comment():
    edit = '\n[[edit]]\nappend = """\n[[patch]]\n\n# last"""\n'
    blocks = ManifestBlocks(HEAD + edit.rstrip("\n") + A)
    (patch,) = blocks.entries("patch")
    blocks.remove(patch)
    assert blocks.text() == HEAD + edit


def test_pruning_names_the_files_that_it_deletes_and_a_dry_run_does_too(project, series):
    (series / "patchset.toml").write_text(HEAD + A + B + C + 'tensorflow = "<2.10"\n')
    preview = project.run("rebase", series, "--prune-to", ">=2.16", "--dry-run").out
    assert "delete c.patch" in preview
    assert "2 files of the set would change" in preview
    assert (series / "c.patch").exists()
    assert "delete c.patch" in project.run("rebase", series, "--prune-to", ">=2.16").out
