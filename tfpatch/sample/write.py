"""The whole sample tree."""

from pathlib import Path

from packaging.version import Version

from tfpatch.bazel.prebuilt import support
from tfpatch.sample.layouts import LAYOUTS
from tfpatch.sample.rules import build_files
from tfpatch.sample.sources import source_files

_STAND_INS = "third_party/stand_ins"
_COPIED = {"configure.py": "", "generate_api.py": "tensorflow/", "macros.bzl": "tensorflow/"}


def write_sample(root: Path, layout: str, bazel: Version) -> None:
    """The tree asks for this Bazel, and needs no download with it."""
    stand_ins = support.repositories({})
    folders = {name: f"{_STAND_INS}/{name}" for name in {path.split("/")[0] for path in stand_ins}}
    flags = [*support.offline_flags(bazel.major), "try-import %workspace%/.tf_configure.bazelrc", ""]
    texts = {
        **source_files(LAYOUTS[layout]),
        "WORKSPACE": support.workspace_text(folders),
        ".bazelrc": "\n".join(flags),
        ".bazelversion": f"{bazel}\n",
        ".bazelignore": f"{_STAND_INS}\n",
        ".gitignore": "/.tf_configure.bazelrc\n/bazel-*\n",
    }
    files = {path: text.encode() for path, text in texts.items()} | build_files(LAYOUTS[layout])
    files |= {f"{_STAND_INS}/{path}": data for path, data in stand_ins.items()}
    files |= {folder + name: (Path(__file__).parent / "files" / name).read_bytes() for name, folder in _COPIED.items()}
    for path, data in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(data)
