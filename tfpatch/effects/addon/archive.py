"""The wheel's file format: its name, its metadata and its record."""

import base64
import csv
import hashlib
import io
import re
import sysconfig
import zipfile
from collections.abc import Mapping, Sequence

from packaging.version import Version

from tfpatch import __version__
from tfpatch.ground.system.files import File
from tfpatch.model.sets.model import PatchSet


def wheel_file(
    name: str, main: PatchSet, release: Version, files: Mapping[str, File], needs: Sequence[str]
) -> tuple[str, bytes]:
    """Return the file name and the contents of a wheel whose one package holds these files.

    The library has no Python in it, so one wheel serves every Python 3.
    """
    own = Version(main.version)
    local = ".".join(filter(None, [own.local, f"tf{release}"]))
    version = f"{own.public}+{local}"
    tag = "py3-none-" + re.sub(r"[-.]", "_", sysconfig.get_platform())
    metadata = [
        "Metadata-Version: 2.1",
        f"Name: {name}",
        f"Version: {version}",
        f"Summary: {' '.join(main.summary.split()) or 'Ops for TensorFlow'}",
        # TensorFlow goes by several names, so requiring one of them could install a second copy.
        "Provides-Extra: tensorflow",
        f'Requires-Dist: tensorflow=={release.major}.{release.minor}.*; extra == "tensorflow"',
        *(f"Requires-External: {library}" for library in needs),
    ]
    about = [
        "Wheel-Version: 1.0",
        f"Generator: tfpatch {__version__}",
        "Root-Is-Purelib: false",
        f"Tag: {tag}",
    ]
    info = f"{name}-{version}.dist-info"
    contents = {f"{name}/{path}": file for path, file in files.items()}
    contents[f"{info}/METADATA"] = _lines(metadata)
    contents[f"{info}/WHEEL"] = _lines(about)
    contents[f"{info}/RECORD"] = _record(contents, f"{info}/RECORD")
    return f"{name}-{version}-{tag}.whl", _zipped(contents)


def _lines(lines: Sequence[str]) -> File:
    return File("".join(f"{line}\n" for line in lines).encode())


def _record(contents: Mapping[str, File], own_path: str) -> File:
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    for path, file in contents.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(file.data).digest()).rstrip(b"=")
        rows.writerow([path, f"sha256={digest.decode()}", len(file.data)])
    rows.writerow([own_path, "", ""])
    return File(record.getvalue().encode())


def _zipped(contents: Mapping[str, File]) -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        for path, file in contents.items():
            entry = zipfile.ZipInfo(
                path,
            )  # its date is fixed, so the same input gives the same bytes
            entry.external_attr = file.mode << 16
            zipped.writestr(entry, file.data, zipfile.ZIP_DEFLATED)
    return archive.getvalue()
