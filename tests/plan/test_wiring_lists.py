"""Wiring keeps the lists that upstream's tests compare: goldens, the allowlist, the exclusions."""

import re

from test_wiring import foo_set, golden_names

import ops
from tfpatch.model.layout import places


def argspec(arguments, defaults):
    """Return a signature as a golden has it."""
    text = f"args={arguments}, varargs=None, keywords=None, defaults={defaults}, "
    return text.replace("'", r"\'")


def test_upstreams_own_tests_are_kept_green(project):
    project.run("apply", "--mode", "all")
    assert golden_names(project) == ["raw_ops", "roll", "xx_do_nothing", "zeros"]
    raw_ops = golden_names(project, "tensorflow.raw_ops", api_version=1)
    assert raw_ops == ["Roll", "XDoNothing", "XZeroOut", "Zeta"]
    entry = f'name: "xx_do_nothing"\n    argspec: "{argspec(["x", "name"], ["None"])}"'
    assert entry in project.read(f"{places.GOLDENS}/v2/tensorflow.pbtxt")

    assert '"Roll",\n      "XDoNothing",\n      "Zeta"' in project.read(places.XLA_ALLOWLIST)

    both_tables = project.read(places.GRADIENT_EXCLUSIONS)
    assert both_tables.count("OpIndexInfo, 4>") == 2
    assert both_tables.count('{"XDoNothing"},\n      {"ZerosLike"}') == 2


def test_a_new_namespace_from_a_visible_op(project):
    api_def = 'endpoint { name: "extra.deep.foo" }\n  in_arg { name: "x" rename_to: "lambda" }'
    files = {
        "core/ops/foo_op.cc": ops.definition("Foo", attrs='.Attr("n: int >= 1 = 2")'),
        **ops.api_defs("Foo", python=api_def),
    }
    project.run("apply", "--no-check", foo_set(project, files))

    init_files = '"extra/__init__.py",\n    "extra/deep/__init__.py",\n    "raw_ops'
    for api_version, (path, _) in places.API_INIT_FILES.items():
        assert init_files in project.read(path)
        assert golden_names(project, "tensorflow", api_version)[0] == "extra"
        assert golden_names(project, "tensorflow.extra", api_version) == ["deep"]
    golden = project.read(f"{places.GOLDENS}/v2/tensorflow.extra.deep.pbtxt")
    assert argspec(["lambda_", "n", "name"], ["2", "None"]) in golden


def test_gradient_exclusions_come_only_from_the_manifest(project):
    files = {
        "core/ops/foo_op.cc": ops.definition("Foo", attrs='.Input("b: float")'),
        "python/ops/foo_grad.py": "\n",
    }
    notes = project.run("apply", "--no-check", foo_set(project, files)).err
    assert "state `unused_inputs`" in notes
    assert "Foo" not in project.read(places.GRADIENT_EXCLUSIONS)

    keys = 'unused_inputs = ["b"]\nunused_outputs = []'
    project.run("apply", "--no-check", foo_set(project, files, keys))
    entries = re.findall(r'\{"Foo".*', project.read(places.GRADIENT_EXCLUSIONS))
    assert entries == ['{"Foo", 1, {1}},']
