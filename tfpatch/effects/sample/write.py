"""The whole sample tree."""

from pathlib import Path

from packaging.version import Version

from tfpatch.effects.bazel.prebuilt import support
from tfpatch.effects.sample.layouts import LAYOUTS, Layout
from tfpatch.effects.sample.rules import build_files
from tfpatch.effects.sample.sources import source_files

_FILES = Path(__file__).parent / "files"
_COPIED_INTO_TENSORFLOW = ("generate_api.py", "macros.bzl", "python_configure.bzl")
_STAND_INS = "third_party/stand_ins"
_PYTHON_REPOSITORY = """
load("//tensorflow:python_configure.bzl", "python_configure")

python_configure(name = "local_config_python")
"""
# As in TensorFlow's, `build` has a flag that changes how packages load, and `test` has one that
# changes how they are analysed. A command without either makes Bazel start afresh.
_BAZELRC = """\
build --experimental_cc_shared_library
test --define open_source_build=true
try-import %workspace%/.tf_configure.bazelrc
"""


def write_sample(root: Path, layout: str, bazel: Version) -> None:
    """Write a tree that asks for this Bazel, and needs no download with it."""
    stand_ins = support.repositories({})
    texts = {
        **source_files(LAYOUTS[layout]),
        **_bazel_files(LAYOUTS[layout], bazel, {path.split("/")[0] for path in stand_ins}),
        **_python_files(LAYOUTS[layout]),
        ".gitignore": "/.tf_configure.bazelrc\n/bazel-*\n",
    }
    files = {path: text.encode() for path, text in texts.items()}
    files |= build_files(LAYOUTS[layout])
    files |= {f"{_STAND_INS}/{path}": data for path, data in stand_ins.items()}
    files |= {
        f"tensorflow/{name}": (_FILES / name).read_bytes() for name in _COPIED_INTO_TENSORFLOW
    }
    for path, data in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(data)


def _bazel_files(layout: Layout, bazel: Version, repositories: set[str]) -> dict[str, str]:
    folders = {name: f"{_STAND_INS}/{name}" for name in repositories}
    files = {
        "WORKSPACE": support.workspace_text(folders) + _PYTHON_REPOSITORY,
        ".bazelrc": "\n".join([*support.offline_flags(bazel.major), _BAZELRC]),
        ".bazelignore": f"{_STAND_INS}\n",
        "configure.py": (_FILES / "configure.py").read_text().replace('"0.0.0"', f"'{bazel}'"),
    }
    if layout.has_small_packages:  # the oldest releases name their Bazel in configure.py alone
        files[".bazelversion"] = f"{bazel}\n"
    return files


def _python_files(layout: Layout) -> dict[str, str]:
    """Write the files that say which Pythons the release supports."""
    classifiers = [f'    "Programming Language :: Python :: {v}",\n' for v in layout.pythons]
    files = {"tensorflow/tools/pip_package/setup.py": f"CLASSIFIERS = [\n{''.join(classifiers)}]\n"}
    if layout.has_python_ops_package:  # a hermetic Python came in the same release
        for version in layout.pythons:
            files[f"requirements_lock_{version.replace('.', '_')}.txt"] = "numpy\n"
    return files
