"""The names and signatures of the Python API. What is released here may grow, and never change."""

import dataclasses
import enum
import inspect
import re
import subprocess
import sys
import typing
from pathlib import Path

import pytest

import tfpatch
from tfpatch.effects.checkout.state import SetOutcome
from tfpatch.effects.checkout.status import SetState
from tfpatch.effects.results.report import CaseVerdict, Result
from tfpatch.ground.system.files import FileAction
from tfpatch.plan.findings import Severity

PAGE = Path(__file__).parents[2] / "docs/python-api.md"

METHODS = {
    "open": "(path, *, patches=None, on_note=None)",
    "apply": "(self, sets, *, dry_run=False, check=True, commit=False)",
    "revert": "(self, sets=None, *, dry_run=False)",
    "status": "(self)",
    "check": "(self, sets=None, *, ops=None, ignore=())",
    "test": "(self, *, prebuilt=False, scope='own', configure=False, python=None, wheel=None, "
    "bazel=None, bazel_arguments=(), check=True, keep_server=False)",
}
FIELDS = {
    "Changes": "tree dry_run sets files",
    "SetChange": "name version result notes commit",
    "FileChange": "path action edits",
    "Edit": "set origin summary",
    "Status": "tree sets rebase_in_progress",
    "SetStatus": "name version source state source_changed files modified_files gone_files "
    "upstream_files stale_files misfits made_on notes",
    "MadeOn": "commit release",
    "CheckResult": "result findings ops files",
    "Finding": "code severity file line cause fix source source_line ops sets",
    "RunResult": "result targets problems warnings not_covered missing_changes public_names wheel",
    "TargetResult": "label is_test is_required result cause cached seconds log log_tail cases",
    "CaseResult": "name result seconds message is_unfinished",
    "Problem": "text set_name entry manifest_line path line",
}
VALUES = {
    "SetResult": "applied replaced restored unchanged reverted forgotten",
    "FileAction": "add edit delete",
    "SetState": "applied modified out-of-date gone",
    "Severity": "error warning",
    "Verdict": "passed failed not-run skipped built analysed",
}
EXIT_STATUSES = {"Refused": 1, "BadInput": 2, "EnvironmentFault": 3}


def test_the_public_names_are_just_these():
    expected = {*FIELDS, *VALUES, *EXIT_STATUSES, "TfpatchError", "Workspace", "__version__"}
    assert set(tfpatch.__all__) == expected
    assert expected <= set(dir(tfpatch))
    assert not hasattr(tfpatch, "Reporter")


def test_a_workspace_has_just_these_members():
    members = {name for name in vars(tfpatch.Workspace) if not name.startswith("_")}
    assert members == {*METHODS, "tree"}


@pytest.mark.parametrize("name", METHODS)
def test_a_method_keeps_its_signature(name):
    signature = inspect.signature(getattr(tfpatch.Workspace, name))
    parameters = []
    for parameter in signature.parameters.values():
        parameters.append(parameter.replace(annotation=inspect.Parameter.empty))
    assert str(inspect.Signature(parameters)) == METHODS[name]


def types_within(hint):
    """List the classes that a type hint is made of."""
    arguments = typing.get_args(hint)
    if not arguments:
        return [hint]
    types = []
    for argument in arguments:
        types += types_within(argument)
    return types


@pytest.mark.parametrize("name", FIELDS)
def test_a_result_is_frozen_and_holds_only_public_types(name):
    result_type = getattr(tfpatch, name)
    fields = dataclasses.fields(result_type)
    assert [field.name for field in fields] == FIELDS[name].split()
    assert result_type.__dataclass_params__.frozen

    public_types = {getattr(tfpatch, public_name) for public_name in tfpatch.__all__}
    allowed = {str, int, float, bool, Path, type(None), ..., *public_types}
    hints = typing.get_type_hints(result_type)
    for field in fields:
        assert set(types_within(hints[field.name])) <= allowed, field.name


@pytest.mark.parametrize("name", VALUES)
def test_an_enum_keeps_its_names_and_values(name):
    enum_type = getattr(tfpatch, name)
    assert issubclass(enum_type, enum.StrEnum)
    expected = {value.upper().replace("-", "_"): value for value in VALUES[name].split()}
    assert dict(enum_type.__members__) == expected


@pytest.mark.parametrize("name", EXIT_STATUSES)
def test_an_error_keeps_its_attributes(name):
    error = getattr(tfpatch, name)("no", problems=["because"], hint="Try again.")
    assert isinstance(error, tfpatch.TfpatchError)
    assert (str(error), error.message, error.hint) == ("no", "no", "Try again.")
    assert [str(problem) for problem in error.problems] == ["because"]
    assert error.exit_status == EXIT_STATUSES[name]


def test_only_a_pass_is_true():
    assert [state for state in tfpatch.SetState if state] == [tfpatch.SetState.APPLIED]
    assert [verdict for verdict in tfpatch.Verdict if verdict] == [tfpatch.Verdict.PASSED]
    for verdict in tfpatch.Verdict:
        run = tfpatch.RunResult(**dict.fromkeys(FIELDS["RunResult"].split()) | {"result": verdict})
        assert bool(run) == (verdict == "passed")


def test_every_internal_state_has_its_public_value():
    assert set(SetOutcome) == set(tfpatch.SetResult)
    assert set(SetState) == set(tfpatch.SetState)
    assert set(FileAction) == set(tfpatch.FileAction)
    assert set(Severity) == set(tfpatch.Severity)
    assert {*Result, *CaseVerdict} == set(tfpatch.Verdict)


def test_the_page_names_every_type_and_field():
    page = PAGE.read_text()
    for name in tfpatch.__all__:
        assert name == "__version__" or f"`{name}`" in page
    for fields in FIELDS.values():
        for field in fields.split():
            assert f"`{field}`" in page


def code_blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE.read_text(), re.DOTALL)


def test_the_pages_example_prints_what_the_page_says(project):
    example = code_blocks("python")[0]
    done = subprocess.run(
        [sys.executable, "-c", example], cwd=project.root.parent, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == (code_blocks("text")[0], "")


def test_mypy_accepts_the_pages_examples_and_sees_a_misspelt_name(tmp_path):
    examples = "\n".join(code_blocks("python"))
    (tmp_path / "example.py").write_text(f"{examples}\ntfpatch.Workspaec\nrun.tragets\n")
    # From the repository, so that mypy finds the package and its own cache.
    command = [sys.executable, "-m", "mypy", "--no-error-summary", tmp_path / "example.py"]
    done = subprocess.run(command, cwd=PAGE.parents[1], capture_output=True, text=True)
    first_error, second_error = done.stdout.splitlines()
    assert "Workspaec" in first_error
    assert '"RunResult" has no attribute "tragets"' in second_error
