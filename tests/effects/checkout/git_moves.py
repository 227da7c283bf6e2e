"""Helpers for the tests in which git or the user moves the tree under an applied set.

The sets here patch files of numbered lines, so that each edit is easy to name: `n5="five"` stands
for "put `five` in the place of the line `5`".
"""

from scenario import NOTES, numbered

OTHER = "tensorflow/other.txt"
NEW = "tensorflow/new.txt"
VERSION = "tensorflow/core/public/version.h"
PATCH = '[[patch]]\nsource = "fix.patch"\n'


def add_numbered_files(project):
    """Commit NOTES and OTHER with the lines 1 to 40, as the release v2.16.1."""
    project.commit({NOTES: numbered(40), OTHER: numbered(40)})
    project.git("tag", "v2.16.1")
    return project


def with_lines(text, **lines):
    """Return a text of numbered lines with some of them replaced."""
    for key, line in lines.items():
        old = f"\n{key.removeprefix('n')}\n"
        assert old in text
        text = text.replace(old, f"\n{line}\n")
    return text


def write_fix(project, name="fix", **lines):
    """Write a set whose one patch replaces these lines of NOTES, and return its folder."""
    patch = project.diff_for({NOTES: with_lines(project.read(NOTES), **lines)})
    return project.write_set(name, PATCH, extra={"fix.patch": patch})


def apply_fix_with_new_file(project):
    """Apply a set that replaces a line and adds the file NEW, and return its folder."""
    folder = write_fix(project, n5="five")
    project.at(folder).write(f"files/{NEW}", "one\ntwo\n")
    project.run("apply", folder)
    return folder


def edit_lines(project, path=NOTES, **lines):
    """Replace these lines of a file, as a user would."""
    project.write(path, with_lines(project.read(path), **lines))


def pull(project, work, conflicts=False):
    """Let upstream do some work in a repository of its own, and pull that."""
    upstream = project.at(project.root.with_name("upstream"))
    if not upstream.root.exists():
        project.git("clone", "-q", ".", upstream.root)
    work(upstream)
    upstream.git("add", "-A")
    upstream.git("commit", "-qm", "Upstream's work", "--allow-empty")
    project.git("pull", "-q", "--rebase", "--autostash", upstream.root, "main")
    assert bool(project.git("ls-files", "--unmerged")) == conflicts


def make_release(project, minor):
    """Commit and tag the next version of TensorFlow."""
    project.commit({VERSION: project.read(VERSION).replace("16", str(minor))})
    project.git("tag", f"v2.{minor}.1")


def set_status(project):
    """Return what `status --json` says of the only set."""
    (only,) = project.run("status", "--json").json["sets"]
    return only


def changed_lines(diff):
    """Return the lines that a diff removes and adds, with their signs."""
    lines = []
    for line in diff.splitlines():
        if line.startswith(("+", "-")) and not line.startswith(("+++", "---")):
            lines.append(line)
    return lines


def assert_reverts_to_head(project, *remaining_changes):
    """Revert all sets. The tree must then differ from HEAD by just these lines."""
    project.run("revert")
    assert changed_lines(project.git("diff", "HEAD")) == list(remaining_changes)
    assert project.git("ls-files", "--others") == ""
