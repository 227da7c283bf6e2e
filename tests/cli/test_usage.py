"""Options that do not go together are refused before anything is written."""

import pytest

MISTAKES = {
    "apply": "Name a set",
    "apply xla --dry-run --commit": "goes with neither",
    "apply xla --prebuilt": "`--prebuilt` needs --test",
    "apply xla --junit results.xml": "`--junit` needs --test",
    "apply xla -- --jobs=8": "`--` needs --test",
    "apply xla --test --prebuilt --scope all": "--prebuilt and --scope do not go together",
    "revert --forget xla": "takes no names",
    "check --fix xla": "takes no set",
    "check --dry-run": "needs --fix",
    "check --rev HEAD": "name a set or give --op",
    "diff --rev HEAD": "name a set or give --mode",
    "bazel-build --prebuilt --pip-package": "do not go together",
    "bazel-test --python sh": "needs --prebuilt or --configure",
    "targets -- --config=opt": "need --query",
    "capture --into a --out b": "do not go together",
    "rebase xla": "Give SET and --onto",
    "rebase --skip --abort": "Give SET and --onto",
    "rebase xla --onto HEAD --abort": "Give SET and --onto",
    "export xla": "Name a folder",
    "bisect --good HEAD --bad HEAD": "Name a set",
}


@pytest.mark.parametrize(("command", "message"), MISTAKES.items(), ids=MISTAKES)
def test_a_mistake_is_shown_with_the_verbs_usage(project, command, message):
    verb, *arguments = command.split()
    result = project.run(verb, "--json", *arguments, status=2)

    assert result.err.startswith(f"Usage: tfpatch {verb} ")
    assert message in result.json["error"]["message"]
    assert project.git("status", "--short") == ""


def test_json_after_the_dashes_is_bazels(project):
    assert project.run("targets", "--", "--json", status=2).out == ""


def test_a_cache_in_the_environment_does_not_need_test(project, monkeypatch):
    monkeypatch.setenv("TFPATCH_DISK_CACHE", "cache")
    project.run("apply", "user_ops", "--dry-run")


def test_a_misspelt_verb_gets_a_suggestion(project):
    assert "did you mean 'apply'" in project.run("aply", status=2).err
