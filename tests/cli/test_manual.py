import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tfpatch.cli import main

TOP = Path(__file__).parents[2]


@pytest.mark.parametrize("verb", main.VERBS)
def test_each_verb_has_an_example_and_a_row(verb, capsys):
    main.run([verb, "--help"])
    assert re.search(rf"Examples?.*:\n.*tfpatch {verb}", capsys.readouterr().out)
    assert f"`{verb}" in (TOP / "docs/commands.md").read_text()


def test_help_groups_the_verbs_and_options_and_cuts_nothing_off(capsys):
    main.run(["--help"])
    verbs = capsys.readouterr().out.partition("Change a checkout:\n  apply ")[2]
    assert all(f"\n  {verb} " in verbs for verb in main.VERBS[1:])
    assert "..." not in verbs

    main.run(["apply", "--help"])
    assert "\nFor a bare patch or series:\n  --name" in capsys.readouterr().out
    main.run(["package", "--help"])
    assert "bare patch" not in capsys.readouterr().out


@pytest.mark.parametrize(
    "page", [TOP / "README.md", *sorted(TOP.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        headings = re.findall("^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [
            re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
        ]


def test_the_shell_completes_verbs():
    environment = {
        **os.environ,
        "_TFPATCH_COMPLETE": "bash_complete",
        "COMP_WORDS": "tfpatch bazel-t",
        "COMP_CWORD": "1",
    }
    done = subprocess.run(
        [sys.executable, "-m", "tfpatch"], env=environment, capture_output=True, text=True
    )
    assert done.stdout == "plain,bazel-test\n"
