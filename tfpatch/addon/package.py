"""An add-on as a wheel that pip installs beside stock TensorFlow."""

import base64
import csv
import hashlib
import io
import json
import keyword
import re
import sys
import sysconfig
import zipfile
from collections.abc import Mapping

from packaging.version import Version

from tfpatch import __version__
from tfpatch.addon import model, trial
from tfpatch.addon.model import Addon
from tfpatch.errors import BadInput
from tfpatch.results.report import FAILED
from tfpatch.sets.model import PatchSet
from tfpatch.wheel.probe import INSIDE, Wheel

_LIBRARY = "_ops.so"


def import_name(given: str) -> str:
    name = re.sub(r"[-_.]+", "_", given).lower()
    if name in (*sys.stdlib_module_names, "tensorflow", "keras", "numpy"):
        raise BadInput(
            f"a package named {name} would clash with the module of that name", hint="Give another with --name."
        )
    if keyword.iskeyword(name) or not re.fullmatch(r"[a-z]([a-z0-9_]*[a-z0-9])?", name):
        raise BadInput(f"{given!r} cannot be the name of a Python package", hint="Give another with --name.")
    return name


def files(name: str, main: PatchSet, done: trial.Trial, wheel: Wheel, with_library: bool) -> dict[str, bytes]:
    """None if a test failed, or an op is left out: that would show only for the package's users."""
    if done.report.result == FAILED or not (done.addon and done.library) or done.addon.absent_ops:
        return {}
    library = done.library.read_bytes()
    bare = {f"{name}-tf{model.release_of(wheel)}.so": library} if with_library else {}
    return dict([_wheel(name, main, done.addon, library, wheel)]) | bare


def _wheel(name: str, main: PatchSet, addon: Addon, library: bytes, wheel: Wheel) -> tuple[str, bytes]:
    """The file's name and contents. The library has no Python in it, so one wheel serves every Python 3."""
    own = Version(main.version)
    version = f"{own.public}+{own.local + '.' if own.local else ''}tf{model.release_of(wheel)}"
    tag = "py3-none-" + re.sub(r"[-.]", "_", sysconfig.get_platform())
    facts = {
        "tensorflow": wheel.version,
        "has_xla": addon.has_xla,
        "description": trial.description(addon, _LIBRARY, "sources/{}".format),
    }
    own_files = {
        "__init__.py": (INSIDE / "package_init.py").read_bytes(),
        "_graft.py": (INSIDE / "graft.py")
        .read_bytes()
        .replace(b"\nimport wrappers\n", b"\nfrom . import _wrappers as wrappers\n"),
        "_wrappers.py": (INSIDE / "wrappers.py").read_bytes(),
        "addon.json": json.dumps(facts, indent=1).encode(),
        _LIBRARY: library,
        **{f"sources/{p}": addon.files[p].data for p in (*addon.modules, *addon.user_wrappers, *addon.api_defs)},
    }
    release = model.release_of(wheel)
    # TensorFlow goes by several names on the index, so requiring one of them could install a second copy.
    metadata = (
        f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        f"Summary: {' '.join(main.summary.split()) or 'Ops for TensorFlow'}\nProvides-Extra: tensorflow\n"
        f'Requires-Dist: tensorflow=={release.major}.{release.minor}.*; extra == "tensorflow"\n'
    )
    about = f"Wheel-Version: 1.0\nGenerator: tfpatch {__version__}\nRoot-Is-Purelib: false\nTag: {tag}\n"
    info = f"{name}-{version}.dist-info"
    contents = {f"{name}/{path}": data for path, data in own_files.items()}
    contents |= {f"{info}/METADATA": metadata.encode(), f"{info}/WHEEL": about.encode()}
    return f"{name}-{version}-{tag}.whl", _zipped(contents, f"{info}/RECORD")


def _zipped(contents: Mapping[str, bytes], record_path: str) -> bytes:
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    for path, data in contents.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        rows.writerow([path, f"sha256={digest}", len(data)])
    rows.writerow([record_path, "", ""])
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        for path, data in {**contents, record_path: record.getvalue().encode()}.items():
            entry = zipfile.ZipInfo(path)  # with a fixed date, so that the same input gives the same bytes
            entry.external_attr = 0o100644 << 16
            zipped.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return archive.getvalue()
