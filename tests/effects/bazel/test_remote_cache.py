"""Bazel's remote cache, whose login must reach the server and no log."""

import base64
import json
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tfpatch.effects.bazel import remote
from tfpatch.effects.bazel.options import RemoteOptions
from tfpatch.ground.system import cache
from tfpatch.ground.system.errors import BadInput

pytestmark = pytest.mark.bazel

PASSWORD = "hunter2"


def secrets_of(address):
    """Return an address's password, as it is written and as a header carries it."""
    parts = urlsplit(address)
    login = f"{parts.username}:{parts.password}"
    return [parts.password.encode(), base64.b64encode(login.encode())]


def bazels_logs(output_base):
    logs = [path.read_bytes() for path in output_base.glob("*.log*") if path.is_file()]
    assert logs
    return logs


def test_a_second_run_from_an_empty_output_base_compiles_nothing(
    project, cache_address, bazel, wheel_python, monkeypatch
):
    matrix_folder = cache.folder("matrix", cache.key(project.root, "main"))
    prebuilt_folder = cache.folder("prebuilt", cache.key(matrix_folder / "tensorflow"))

    def count_actions(*arguments):
        """Run the matrix, look for leaks, and delete all that Bazel built."""
        options = ["--rev", "main", "--depth", "prebuilt", "--json"]
        result = project.run("matrix", "user_ops", *options, *arguments)
        for text in (result.raw, result.err.encode(), *bazels_logs(prebuilt_folder / "output")):
            assert not any(secret in text for secret in secrets_of(cache_address))
        subprocess.run(["chmod", "-R", "u+w", prebuilt_folder], check=True)
        shutil.rmtree(prebuilt_folder)
        return result.json["actions"]

    first_run = count_actions("--", f"--remote_cache={cache_address}", "--announce_rc")
    assert "remote cache hit" not in first_run

    monkeypatch.setenv("TFPATCH_REMOTE_CACHE", cache_address)
    assert count_actions() == {"remote cache hit": sum(first_run.values())}
    shutil.rmtree(matrix_folder)


def test_the_settings_become_bazels_flags(bazel, tmp_path):
    options = RemoteOptions(disk_cache=tmp_path, remote_header=("x-key=a b",))
    arguments = ["--remote_executor", "grpcs://host.invalid:1", "-c", "opt"]
    options, other_arguments = remote.with_arguments(options, arguments)
    assert other_arguments == ["-c", "opt"]

    with remote.connected(options, bazel) as connection:
        disk_cache_flag, executor_flag, helper_flag, _ = connection.flags
        _, host, helper = helper_flag.split("=", 2)
        answer = subprocess.check_output([helper, "get"], input=b"{}")
    assert disk_cache_flag == f"--disk_cache={tmp_path}"
    assert executor_flag == "--remote_executor=grpcs://host.invalid:1"
    assert host == "host.invalid"
    assert json.loads(answer) == {"headers": {"x-key": ["a b"]}}
    assert not Path(helper).exists()


def test_a_header_for_a_server_that_only_a_bazelrc_names_stays_off_the_command_line(bazel):
    options = RemoteOptions(remote_header=(f"x-key={PASSWORD}",))
    with remote.connected(options, bazel) as connection:
        assert connection.flags == ["--noannounce_rc"]
        bazelrc = Path(connection.bazel.startup[-1].removeprefix("--bazelrc="))
        assert bazelrc.read_text() == f"build --remote_header=x-key={PASSWORD}\n"
    assert not bazelrc.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (RemoteOptions(remote_header=(PASSWORD,)), "takes NAME=VALUE"),
        (RemoteOptions(remote_cache=f"http://me:{PASSWORD}@["), "is not an address"),
        (
            RemoteOptions(
                remote_cache=f"grpc://me:{PASSWORD}@host.invalid:1",
                remote_executor=f"grpc://you:{PASSWORD}@host.invalid:2",
            ),
            "their logins differ",
        ),
    ],
)
def test_a_bad_setting_is_refused_without_being_quoted(bazel, options, message):
    with pytest.raises(BadInput, match=message) as refusal, remote.connected(options, bazel):
        pass
    assert PASSWORD not in str(refusal.value)
