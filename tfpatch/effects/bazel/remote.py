"""Bazel's own caches, and remote execution.

Logins and headers never reach Bazel's command line, which it logs and other users can see. From
Bazel 6 on, a credential helper hands them over. Before that, a private bazelrc holds them.
"""

import base64
import json
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.version import Version

from tfpatch.effects.bazel.options import RemoteOptions
from tfpatch.effects.bazel.tool import Bazel
from tfpatch.ground.system.errors import BadInput, EnvironmentFault

Headers = dict[str, list[str]]  # a header can be given more than once

_FIRST_MAJOR_WITH_HELPERS = 6
_UNKNOWN_HOST = ""  # of a server that only a bazelrc names


@dataclass(frozen=True, kw_only=True)
class Connection:
    """The Bazel and the flags to build with. They work only within `connected`'s block."""

    bazel: Bazel
    flags: list[str]


@dataclass(frozen=True, kw_only=True)
class _Server:
    """The remote cache or the executor, with the login split from its address."""

    option: str  # Bazel's, such as remote_cache
    given_address: str  # secret, since it can hold the login
    public_address: str
    host: str
    login: Headers  # the header that carries it; empty if there is no login

    @property
    def flag(self) -> str:
        return f"--{self.option}={self.public_address}"


def with_arguments(
    options: RemoteOptions, arguments: Sequence[str]
) -> tuple[RemoteOptions, list[str]]:
    """Move the remote settings among Bazel's arguments into the options, to keep them secret too.

    Return the new options, and the remaining arguments.
    """
    remaining = []
    words = iter(arguments)
    for word in words:
        flag, equals, value = word.partition("=")
        if flag not in ("--remote_cache", "--remote_executor", "--remote_header"):
            remaining.append(word)
            continue
        if not equals:
            value = next(words, "")
        if flag == "--remote_cache":
            options = replace(options, remote_cache=value)
        elif flag == "--remote_executor":
            options = replace(options, remote_executor=value)
        else:
            options = replace(options, remote_header=(*options.remote_header, value))
    return options, remaining


@contextmanager
def connected(options: RemoteOptions, bazel: Bazel) -> Iterator[Connection]:
    """Turn the options into Bazel's flags. The files with the secrets go when the block ends."""
    headers = _parse_headers(options.remote_header)
    servers = _servers(options)
    secrets_by_host = _secrets_by_host(servers, headers)

    flags = []
    if options.disk_cache:
        # Bazel runs in another folder.
        flags.append(f"--disk_cache={options.disk_cache.expanduser().resolve()}")
    if not secrets_by_host:
        flags += [server.flag for server in servers]
        yield Connection(bazel=bazel, flags=flags)
        return

    with tempfile.TemporaryDirectory() as private:  # only its owner can read it
        version = bazel.version()
        # A helper is registered for one host, so it cannot serve a host that we do not know.
        if version.major >= _FIRST_MAJOR_WITH_HELPERS and _UNKNOWN_HOST not in secrets_by_host:
            flags += [server.flag for server in servers]
            flags += _write_helpers(Path(private), secrets_by_host, version)
            yield Connection(bazel=bazel, flags=flags)
            return

        secret_flags = _secret_flags(servers, headers)
        _require_options(bazel, version, secret_flags)
        bazelrc = Path(private, "rc")
        bazelrc.write_text(f"build {shlex.join(secret_flags)}\n")
        for server in servers:
            # A flag on the command line would override the bazelrc's address, and its login.
            if not _logs_in_by_address(server):
                flags.append(server.flag)
        flags.append("--noannounce_rc")  # or Bazel would print the bazelrc
        with_bazelrc = replace(bazel, startup=(*bazel.startup, f"--bazelrc={bazelrc}"))
        yield Connection(bazel=with_bazelrc, flags=flags)


# Reading the options. No message here may quote a value.


def _parse_headers(texts: Sequence[str]) -> Headers:
    headers: Headers = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not name or not equals:
            raise BadInput("--remote-header takes NAME=VALUE")
        headers.setdefault(name, []).append(value)
    return headers


def _servers(options: RemoteOptions) -> list[_Server]:
    """List the servers that the options name. An empty address counts: it turns a server off."""
    servers = []
    if options.remote_cache is not None:
        servers.append(_parse_server("remote_cache", options.remote_cache))
    if options.remote_executor is not None:
        servers.append(_parse_server("remote_executor", options.remote_executor))
    return servers


def _parse_server(option: str, address: str) -> _Server:
    """Split an address of the form `[SCHEME://][USER[:PASSWORD]@]HOST...`."""
    # urlsplit would cut a password short at a `/` or a `#`, and leave its rest in the address.
    scheme, _, after_scheme = address.rpartition("://")
    credentials, _, location = after_scheme.rpartition("@")
    try:
        host = urlsplit(f"//{location}").hostname or _UNKNOWN_HOST
    except ValueError:
        raise BadInput(f"--{option.replace('_', '-')} is not an address") from None

    return _Server(
        option=option,
        given_address=address,
        public_address=f"{scheme}://{location}" if scheme else location,
        host=host,
        login=_basic_authorization(credentials),
    )


def _basic_authorization(credentials: str) -> Headers:
    """Return the header for a URL's `USER:PASSWORD`, or no header if that is empty."""
    if not credentials:
        return {}
    if ":" not in credentials:
        credentials += ":"
    token = base64.b64encode(unquote(credentials).encode()).decode()
    return {"Authorization": [f"Basic {token}"]}


def _secrets_by_host(servers: Sequence[_Server], headers: Headers) -> dict[str, Headers]:
    """Return the headers to send to each host that needs any."""
    secrets_by_host: dict[str, Headers] = {}
    for server in servers:
        secrets = server.login | headers
        if not secrets:
            continue
        # A credential helper is chosen by the host alone.
        if secrets_by_host.setdefault(server.host, secrets) != secrets:
            raise BadInput(
                f"the remote cache and the executor are both at {server.host}, "
                "and their logins differ"
            )
    if headers and not servers:
        secrets_by_host[_UNKNOWN_HOST] = headers
    return secrets_by_host


# From Bazel 6 on


def _write_helpers(
    folder: Path, secrets_by_host: dict[str, Headers], version: Version
) -> list[str]:
    """Write a credential helper for each host, and return the flags that name them."""
    option = "--credential_helper"
    if version.major == _FIRST_MAJOR_WITH_HELPERS:
        option = "--experimental_credential_helper"

    flags = []
    for number, (host, secrets) in enumerate(secrets_by_host.items()):
        answer = json.dumps({"headers": secrets})
        helper = folder / f"helper{number}"
        helper.write_text(f"#!/bin/sh\ncat >/dev/null\nprintf %s {shlex.quote(answer)}\n")
        helper.chmod(0o700)
        flags.append(f"{option}={host}={helper}")
    # Bazel's server outlives this run, and should soon forget the answers.
    flags.append(f"{option}_cache_duration=10s")
    return flags


# Without a credential helper


def _logs_in_by_address(server: _Server) -> bool:
    """Return whether this is an HTTP cache with a login.

    Bazel's HTTP client ignores --remote_cache_header, and reads a login from the address.
    """
    is_http_cache = server.option == "remote_cache" and server.given_address.startswith("http")
    return is_http_cache and bool(server.login)


def _secret_flags(servers: Sequence[_Server], headers: Headers) -> list[str]:
    """Return the flags that carry the headers and the logins."""
    flags = _header_flags("remote_header", headers)
    for server in servers:
        if _logs_in_by_address(server):
            flags.append(f"--remote_cache={server.given_address}")
        elif server.option == "remote_cache":
            flags += _header_flags("remote_cache_header", server.login)
        else:
            flags += _header_flags("remote_exec_header", server.login)
    return flags


def _header_flags(option: str, headers: Headers) -> list[str]:
    flags = []
    for name, values in headers.items():
        flags += [f"--{option}={name}={value}" for value in values]
    return flags


def _require_options(bazel: Bazel, version: Version, flags: Sequence[str]) -> None:
    """Refuse a flag that this Bazel lacks, since its own complaint would print the secret value."""
    needed = {flag.removeprefix("--").partition("=")[0] for flag in flags}
    unknown = sorted(needed - bazel.options_of("build"))
    if unknown:
        raise EnvironmentFault(
            f"Bazel {version} cannot send this login or header: it has no --{unknown[0]}",
            hint="It can log in to an HTTP cache, given as https://USER:PASSWORD@HOST. "
            "For anything else, put a proxy that adds the header in front of the server.",
        )
