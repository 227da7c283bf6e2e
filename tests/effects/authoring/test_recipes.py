"""Importing conda recipes, and exporting into them and into other folders that exist."""

import subprocess
import tomllib

import pytest

from scenario import NOTES, numbered

VERSION = "tensorflow/core/public/version.h"
NAMES = ("a", "b", "c", "d")

META = """\
{% set version = "2.16.1" %}
source:
  - url: https://example.invalid/tensorflow/tensorflow/archive/v{{ version }}.tar.gz
    patches:
      # for all
      - patches/a.patch  # why not
{% if build == 'cuda' or rocm %}
#      - patches/old.patch
      - patches/b.patch    #[x86]
{% else %}
      - patches/c.patch
{% endif %}

      - patches/d.patch  # [(cuda or "").startswith("12")]
      # the end
  - url: https://example.invalid/tensorflow/estimator/archive/v1.0.0.tar.gz
    patches:
      - patches/other.patch
build:
  number: 0
"""
RECIPE = """\
context:
  version: "2.16.1"
source:
  git: https://example.invalid/tensorflow/tensorflow.git
  tag: v${{ version }}
  patches:
    # for all
    - patches/a.patch  # why not
    - if: build == 'cuda' or rocm
      then:
      - if: x86
        then: patches/b.patch
      else:
        - "patches/c.patch"
    - if: '(cuda or "").startswith("12")'
      then: patches/d.patch
build:
  number: 0
"""
CONDITIONS = [
    None,
    "(build == 'cuda' or rocm) and x86",
    "not (build == 'cuda' or rocm)",
    '(cuda or "").startswith("12")',
]
BOTH_KINDS = pytest.mark.parametrize("kind", ["meta.yaml", "recipe.yaml"])


def path_of(name):
    return f"tensorflow/{name}.txt"


@pytest.fixture
def project(project):
    project.commit(dict.fromkeys([NOTES, *map(path_of, NAMES)], numbered(20)))
    project.git("tag", "v2.16.1")
    return project


@pytest.fixture
def recipe(project, tmp_path):
    """A folder with a patch for each name, and as yet no list."""
    folder = project.at(tmp_path / "recipe")
    for name in NAMES:
        diff = project.diff_for({path_of(name): numbered(20).replace("10", "ten")})
        folder.write(f"patches/{name}.patch", f"About {name}.\n\n{diff}")
    folder.write("patches/other.patch", "for another source")
    return folder


def imported(project, recipe, kind="meta.yaml"):
    recipe.write(kind, META if kind == "meta.yaml" else RECIPE)
    project.run("import", recipe.root, "--out", "pkg")
    return project.at(recipe.root.parent / "pkg")


def tables(pkg):
    return tomllib.loads(pkg.read("patchset.toml"))["patch"]


def refresh(project, recipe, *arguments, format_name="conda", status=0):
    options = ["--format", format_name, "--out", recipe.root, "--refresh", "--json"]
    return project.run("export", "./pkg", *options, *arguments, status=status)


def actions(result):
    return {file["path"]: file["action"] for file in result.json["files"]}


def next_release(project, files):
    project.replace(VERSION, "16", "17")
    project.commit(files)


@BOTH_KINDS
def test_a_recipe_keeps_its_conditions_and_comes_back_untouched(project, recipe, kind):
    pkg = imported(project, recipe, kind)
    assert [table.get("when") for table in tables(pkg)] == CONDITIONS
    assert {(table["base"], table["fuzz"]) for table in tables(pkg)} == {("v2.16.1", 2)}
    assert '# for all\nsource = "patches/a.patch"  # why not\n' in pkg.read("patchset.toml")

    stamps = recipe.stamps()
    assert actions(refresh(project, recipe)) == {}
    assert recipe.stamps() == stamps


def test_a_new_export_gives_the_selectors_and_comments_back(project, recipe, tmp_path):
    pkg = imported(project, recipe)
    snippet = project.run("export", "./pkg", "--format", "conda", "--out", "new/patches").out
    (tmp_path / "new/meta.yaml").write_text(f"source:\n  - url: x\n{snippet}")
    project.run("import", "new", "--out", "again", "--name", "pkg", "--base", "v2.16.1")
    assert project.at(tmp_path / "again").snapshot() == pkg.snapshot()


@BOTH_KINDS
def test_a_refresh_touches_only_what_the_new_release_changes(project, recipe, kind):
    imported(project, recipe, kind)
    near_the_change = numbered(20).replace("\n8\n", "\neight\n").replace("\n12\n", "\ntwelve\n")
    next_release(
        project,
        {
            path_of("a"): "moved\n" + numbered(20),
            path_of("b"): near_the_change.replace("\n9\n", "\nnine\n\n"),
            path_of("c"): numbered(20).replace("10", "ten"),
        },
    )
    assert actions(refresh(project, recipe)) == {
        kind: "edit",
        "patches/b.patch": "edit",
        "patches/c.patch": "delete",
    }
    for name in "abd":
        command = ["patch", "-p1", "-s", "--fuzz=0", "-i", recipe.root / f"patches/{name}.patch"]
        subprocess.run(command, cwd=project.root, check=True)
    if kind == "meta.yaml":
        assert recipe.read(kind) == META.replace("{% else %}\n      - patches/c.patch\n", "")

    project.run("import", recipe.root, "--out", "again")
    again = project.at(recipe.root.parent / "again")
    assert [table.get("when") for table in tables(again)] == CONDITIONS[:2] + CONDITIONS[3:]


def test_a_variant_takes_its_originals_place_and_comments(project, recipe):
    imported(project, recipe)
    next_release(project, {path_of("a"): numbered(20).replace("10", "zehn")})
    project.run("rebase", "./pkg", "--onto", "HEAD", status=1)
    project.write(path_of("a"), numbered(20).replace("10", "both"))
    project.run("rebase", "--continue")
    assert actions(refresh(project, recipe)) == {"patches/a.patch": "edit"}


def test_a_new_patch_does_not_land_in_a_jinja_block(project, recipe):
    pkg = imported(project, recipe)
    pkg.write("new.patch", project.diff_for({NOTES: numbered(21)}))
    new_table = '[[patch]]\nsource = "new.patch"  # see [1]\n\n'
    before_c = '[[patch]]\nsource = "patches/c.patch"'
    pkg.replace("patchset.toml", before_c, new_table + before_c)

    recipe.write("patches/new.patch", "somebody's own")
    assert "patches/new.patch" in refresh(project, recipe, status=1).err
    assert recipe.read("meta.yaml") == META
    (recipe.root / "patches/new.patch").unlink()

    refresh(project, recipe)
    project.run("import", recipe.root, "--out", "again")
    conditions = [table.get("when") for table in tables(project.at(recipe.root.parent / "again"))]
    assert conditions == [*CONDITIONS[:2], None, *CONDITIONS[2:]]


def test_a_patch_that_no_build_could_apply_is_kept_with_a_warning(project, recipe):
    recipe.replace("patches/d.patch", "d.txt", "gone.txt")
    imported(project, recipe)
    result = refresh(project, recipe)
    assert actions(result) == {}
    assert "warning: patches/d.patch is kept as it is" in result.err
    refresh(project, recipe, "--with", "cuda=12", status=1)


@pytest.mark.parametrize(
    ("kind", "old", "new"),
    [
        ("meta.yaml", "[x86]", "[py < 39]"),
        ("meta.yaml", "patches/c.patch", "patches/{{ arch }}.patch"),
        ("meta.yaml", "{% else %}", "{% for x in y %}"),
        ("meta.yaml", "{% endif %}", ""),
        ("meta.yaml", "    patches:\n      # for", "{% if x %}\n    patches:\n      # for"),
        ("meta.yaml", "tensorflow/estimator", "tensorflow/tensorflow"),
        ("meta.yaml", "c.patch", "missing.patch"),
        ("recipe.yaml", "if: x86", "if: match(python, '>=3')"),
        ("recipe.yaml", "then: patches/d.patch", "then: [patches/d.patch]"),
        ("recipe.yaml", "      then:\n", ""),
    ],
)
def test_what_is_not_understood_in_a_list_is_refused(project, recipe, kind, old, new):
    recipe.write(kind, META if kind == "meta.yaml" else RECIPE)
    recipe.replace(kind, old, new)
    assert kind in project.run("import", recipe.root, "--out", "pkg", status=2).err


def test_a_quilt_series_keeps_its_comments_and_is_refreshed_in_place(project, recipe):
    series = "# first\npatches/a.patch -p1 # beside\npatches/b.patch\n# last\n"
    recipe.write("series", series)
    project.run("import", recipe.root, "--out", "pkg")
    assert "--refresh" in project.run("export", "./pkg", "--out", recipe.root, status=2).err
    assert actions(refresh(project, recipe, format_name="quilt")) == {}

    next_release(project, {path_of("a"): numbered(20).replace("\n8\n", "\neight\n")})
    assert actions(refresh(project, recipe, format_name="quilt")) == {"patches/a.patch": "edit"}
    assert recipe.read("series") == series
    project.run("export", recipe.root, "--out", "new")
    assert recipe.read("../new/series") == "# first\na.patch # beside\nb.patch\n# last\n"


@pytest.mark.parametrize("format_name", ["quilt", "mail", "bazel"])
def test_an_export_refreshes_its_own_folder_and_no_other(project, recipe, tmp_path, format_name):
    imported(project, recipe)
    out = project.at(tmp_path / "out")
    refresh(project, out, "--with", "cuda=12", format_name=format_name)
    assert actions(refresh(project, out, "--with", "cuda=12", format_name=format_name)) == {}
    out.git("init", "-q")
    out.commit({})
    assert "d.patch is for" in refresh(project, out, format_name=format_name, status=1).err
    changed = actions(refresh(project, out, "--with", "cuda=", format_name=format_name))
    changed.pop("series", None)
    assert [(path[-7:], action) for path, action in changed.items()] == [("d.patch", "delete")]

    before = recipe.snapshot()
    refresh(project, recipe, format_name=format_name, status=2)
    assert recipe.snapshot() == before


def test_a_folder_of_patches_is_not_read_as_the_recipe_that_lies_in_it(project, recipe):
    recipe.write("meta.yaml", META)
    recipe.write("own.patch", recipe.read("patches/a.patch"))
    result = project.run("import", recipe.root, "--out", "plain", "--json")
    assert result.json["patches"] == ["own.patch"]
    assert f"import {recipe.root / 'meta.yaml'}" in result.err
    result = project.run("import", recipe.root / "meta.yaml", "--out", "listed", "--json")
    assert len(result.json["patches"]) == len(NAMES)
