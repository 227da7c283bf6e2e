"""The matrix with real Bazel, and a real HTTP cache on loopback that asks for a password."""

import base64
import json
import os
import shutil
import subprocess

import pytest

from conftest import PASSWORD
from tfpatch.effects.bazel import remote
from tfpatch.ground.system import cache

pytestmark = pytest.mark.bazel


def test_a_second_run_from_an_empty_output_base_compiles_nothing(
    project, cache_address, bazel, wheel_python, monkeypatch
):
    secrets = (PASSWORD.encode(), base64.b64encode(f"me:{PASSWORD}".encode()))
    place = cache.folder("matrix", cache.key(project.root, "main"))
    output = cache.folder("prebuilt", cache.key(place / "tensorflow"))

    def run(*arguments):
        result = project.run(
            "matrix", "user_ops", "--rev", "main", "--depth", "prebuilt", "--json", *arguments
        )
        logs = [path.read_bytes() for path in (output / "output").glob("*.log*") if path.is_file()]
        assert logs
        assert not any(
            secret in text
            for secret in secrets
            for text in (result.raw, result.err.encode(), *logs)
        )
        subprocess.run(["chmod", "-R", "u+w", output], check=True)
        shutil.rmtree(output)
        return json.loads(result.raw)["actions"]

    first = run("--", f"--remote_cache={cache_address}", "--announce_rc")
    monkeypatch.setitem(os.environ, "TFPATCH_REMOTE_CACHE", cache_address)
    assert "remote cache hit" not in first
    assert run() == {"remote cache hit": sum(first.values())}
    shutil.rmtree(place)


def test_the_settings_become_bazels_flags(bazel, tmp_path):
    given = remote.Remote(tmp_path, remote_header=("x-key=a b",))
    settings, rest = remote.with_arguments(
        given, ["--remote_executor", "grpcs://host.invalid:1", "-c", "opt"]
    )
    with remote.applied(settings, bazel) as (_, flags):
        assert (flags[:2], rest) == (
            [f"--disk_cache={tmp_path}", "--remote_executor=grpcs://host.invalid:1"],
            ["-c", "opt"],
        )
        _, host, helper = flags[2].split("=", 2)
        answer = subprocess.run(
            [helper, "get"], input=b"{}", capture_output=True, check=True
        ).stdout
    assert (host, json.loads(answer)) == ("host.invalid", {"headers": {"x-key": ["a b"]}})
    assert not os.path.exists(helper)
