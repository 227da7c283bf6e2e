"""The file format of a Python wheel: its name, its metadata and its record.

The same input gives the same bytes.
"""

import base64
import csv
import hashlib
import io
import re
import sysconfig
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from packaging.version import Version

from tfpatch.ground.system.files import File
from tfpatch.ground.system.version import __version__
from tfpatch.model.sets.model import PatchSet


@dataclass(frozen=True, kw_only=True)
class WheelFile:
    """A wheel that has not been written to disk."""

    name: str
    contents: bytes


def wheel_file(
    *,
    name: str,
    main_set: PatchSet,
    release: Version,
    files: Mapping[str, File],
    needed_libraries: Sequence[str],
    exact_version: str | None = None,
    package: str | None = None,
    other_files: Mapping[str, File] | None = None,
    requirements: Sequence[str] = (),
) -> WheelFile:
    """Make a wheel whose package holds these files. That is called `name`, or else `package`.

    `other_files` lie outside the package, and their paths start at site-packages.
    `main_set` gives the version and the summary. `release` is the TensorFlow that it is built for.
    It serves all of that minor release, unless it has an `exact_version`.
    """
    version = _version(main_set, release)
    # The library has no Python in it, so one wheel serves every Python 3.
    platform = re.sub(r"[-.]", "_", sysconfig.get_platform())
    tag = f"py3-none-{platform}"
    summary = " ".join(main_set.summary.split())
    served = exact_version or f"{release.major}.{release.minor}.*"

    metadata = [
        "Metadata-Version: 2.1",
        f"Name: {name}",
        f"Version: {version}",
        f"Summary: {summary or 'Ops for TensorFlow'}",
        # TensorFlow goes by several names, so requiring one of them could install a second copy.
        "Provides-Extra: tensorflow",
        f'Requires-Dist: tensorflow=={served}; extra == "tensorflow"',
    ]
    for requirement in requirements:
        metadata.append(f"Requires-Dist: {requirement}")
    for library in needed_libraries:
        metadata.append(f"Requires-External: {library}")
    wheel_metadata = [
        "Wheel-Version: 1.0",
        f"Generator: tfpatch {__version__}",
        "Root-Is-Purelib: false",
        f"Tag: {tag}",
    ]

    members = {f"{package or name}/{path}": file for path, file in files.items()}
    members.update(other_files or {})
    dist_info = f"{name}-{version}.dist-info"
    members[f"{dist_info}/METADATA"] = _text_file(metadata)
    members[f"{dist_info}/WHEEL"] = _text_file(wheel_metadata)
    record_path = f"{dist_info}/RECORD"
    members[record_path] = _record(members, record_path)
    return WheelFile(name=f"{name}-{version}-{tag}.whl", contents=_zipped(members))


def _version(main_set: PatchSet, release: Version) -> str:
    """Add TensorFlow's release to the set's version, as in `0.1.0+tf2.21.0`."""
    version = Version(main_set.version)
    if version.local:
        return f"{version}.tf{release}"
    return f"{version}+tf{release}"


def _text_file(lines: Sequence[str]) -> File:
    text = "\n".join(lines) + "\n"
    return File(text.encode())


def _record(members: Mapping[str, File], record_path: str) -> File:
    """Write the list of a wheel's members, with the digest and the size of each."""
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    for path, file in members.items():
        digest = hashlib.sha256(file.data).digest()
        encoded_digest = base64.urlsafe_b64encode(digest).decode().rstrip("=")
        rows.writerow([path, f"sha256={encoded_digest}", len(file.data)])
    # The record cannot hold its own digest.
    rows.writerow([record_path, "", ""])
    return File(record.getvalue().encode())


def _zipped(members: Mapping[str, File]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, file in members.items():
            # A ZipInfo has a fixed date, whereas a plain name would get the present time.
            entry = zipfile.ZipInfo(path)
            entry.external_attr = file.mode << 16  # where zip keeps a Unix mode
            archive.writestr(entry, file.data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
