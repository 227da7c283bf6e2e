"""Bazel's own caches and remote execution. Credentials stay off command lines, which Bazel logs."""

import base64
import json
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.version import Version

from tfpatch.effects.bazel.options import RemoteOptions
from tfpatch.effects.bazel.tool import Bazel
from tfpatch.ground.system.errors import BadInput, EnvironmentFault

_ADDRESSES = ("remote_cache", "remote_executor")


Remote = RemoteOptions  # TRANSITION: use options.RemoteOptions


def with_arguments(remote: Remote, arguments: Sequence[str]) -> tuple[Remote, list[str]]:
    """Takes the same settings out of the arguments meant for Bazel, so that theirs are kept secret too."""
    rest = []
    words = iter(arguments)
    for word in words:
        name, equals, value = word.removeprefix("--").partition("=")
        if not word.startswith("--") or name not in (*_ADDRESSES, "remote_header"):
            rest.append(word)
            continue
        value = value if equals else next(words, "")
        if name == "remote_header":
            remote = replace(remote, remote_header=(*remote.remote_header, value))
        else:
            remote = replace(remote, **{name: value})  # type: ignore[arg-type]
    return remote, rest


def _split(name: str, address: str) -> tuple[str, str, dict[str, list[str]]]:
    """The address without its credentials, its host, and the header that carries them."""
    scheme, _, rest = address.rpartition("://")
    login, _, place = rest.rpartition("@")
    try:
        host = urlsplit(f"//{place}").hostname or ""
    except ValueError:
        raise BadInput(f"--{name.replace('_', '-')} is not an address") from None
    token = base64.b64encode(unquote(login if ":" in login else f"{login}:").encode()).decode()
    return (
        f"{scheme}://{place}" if scheme else place,
        host,
        {"Authorization": [f"Basic {token}"]} if login else {},
    )


@contextmanager
def applied(remote: Remote, bazel: Bazel) -> Iterator[tuple[Bazel, list[str]]]:
    """The Bazel and the flags to build with, which are good within the block."""
    headers: dict[str, list[str]] = {}
    for name, equals, value in (header.partition("=") for header in remote.remote_header):
        if not (name and equals):
            raise BadInput("--remote-header takes NAME=VALUE")
        headers.setdefault(name, []).append(value)
    flags = (
        [f"--disk_cache={remote.disk_cache.expanduser().resolve()}"] if remote.disk_cache else []
    )
    secrets: dict[str, dict[str, list[str]]] = {}
    logins = {}
    for name in _ADDRESSES:
        if (given := getattr(remote, name)) is not None:
            address, host, login = _split(name, given)
            flags.append(f"--{name}={address}")
            logins[name] = login
            if (login or headers) and secrets.setdefault(host, login | headers) != login | headers:
                raise BadInput(
                    f"the remote cache and the executor are both at {host}, and their logins differ"
                )
    if headers and not secrets:
        secrets[""] = headers  # a .bazelrc names the server
    if not secrets:
        yield bazel, flags
        return
    with tempfile.TemporaryDirectory() as private:
        version = bazel.version()
        if version.major >= 6 and "" not in secrets:
            option = (
                "--experimental_credential_helper" if version.major == 6 else "--credential_helper"
            )
            for number, host in enumerate(secrets):
                flags.append(f"{option}={host}={_helper(Path(private), number, secrets[host])}")
            yield bazel, [*flags, f"{option}_cache_duration=10s"]
            return

        secret_flags = _header_flags("remote_header", headers)
        secret_flags += _header_flags("remote_exec_header", logins.get("remote_executor", {}))
        if logins.get("remote_cache") and (remote.remote_cache or "").startswith("http"):
            # Bazel's HTTP client ignores --remote_cache_header, and reads a login from the address.
            flags = [flag for flag in flags if not flag.startswith("--remote_cache=")]
            secret_flags.append(f"--remote_cache={remote.remote_cache}")
        else:
            secret_flags += _header_flags("remote_cache_header", logins.get("remote_cache", {}))
        _require_options(bazel, version, secret_flags)
        Path(private, "rc").write_text(f"build {shlex.join(secret_flags)}\n")
        connected = replace(bazel, startup=(*bazel.startup, f"--bazelrc={private}/rc"))
        yield connected, [*flags, "--noannounce_rc"]


def _header_flags(option: str, headers: dict[str, list[str]]) -> list[str]:
    return [f"--{option}={name}={value}" for name, values in headers.items() for value in values]


def _require_options(bazel: Bazel, version: Version, flags: Sequence[str]) -> None:
    """Refuse here, since Bazel's own complaint about an option would print its secret value."""
    names = {flag.removeprefix("--").partition("=")[0] for flag in flags}
    if unknown := sorted(names - bazel.options_of("build")):
        raise EnvironmentFault(
            f"Bazel {version} cannot send this login or header: it has no --{unknown[0]}",
            hint="It can log in to an HTTP cache, given as https://USER:PASSWORD@HOST. "
            "For anything else, put a proxy that adds the header in front of the server.",
        )


def _helper(folder: Path, number: int, headers: dict[str, list[str]]) -> Path:
    script = folder / f"helper{number}"
    script.write_text(
        f"#!/bin/sh\ncat >/dev/null\nprintf %s {shlex.quote(json.dumps({'headers': headers}))}\n"
    )
    script.chmod(0o700)
    return script
