"""What the quick commands load. Importing is half of their time."""

import subprocess
import sys

import pytest

from scenario import NOTES, numbered

SLOW_MODULES = (
    "git",
    "rich",
    "tomlkit",
    "tfpatch.actions.build",
    "tfpatch.effects.addon",
    "tfpatch.effects.authoring",
    "tfpatch.effects.bazel.job",
    "tfpatch.effects.bazel.tool",
    "tfpatch.effects.releases",
    "tfpatch.effects.results",
    "tfpatch.effects.wheel",
)


def modules_loaded_by(code):
    """Run Python code in a fresh interpreter, and name the modules that are loaded at its end."""
    script = f"{code}\nimport sys\nprint(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def test_importing_the_package_loads_only_its_errors():
    modules = modules_loaded_by("import tfpatch")
    assert not modules & {"click", "tfpatch.actions", "tfpatch.model"}


def test_the_library_does_not_load_the_command_line(project):
    code = "import tfpatch\ntfpatch.Workspace.open('tensorflow').apply('user_ops')"
    assert not modules_loaded_by(code) & {"click", "tfpatch.cli"}


@pytest.mark.parametrize("arguments", [["apply", "fix.patch"], ["status"], ["revert"]], ids=str)
def test_a_quick_verb_loads_nothing_slow(project, tmp_path, arguments):
    project.commit({NOTES: numbered(9)})
    (tmp_path / "fix.patch").write_text(project.diff_for({NOTES: numbered(10)}))
    if arguments[0] != "apply":
        project.run("apply", "fix.patch")

    words = [*arguments, "--tree", "tensorflow"]
    modules = modules_loaded_by(f"from tfpatch.cli import main\nassert main.run({words}) == 0")
    assert not modules.intersection(SLOW_MODULES)
