"""Writing the whole sample tree, with all that Bazel needs in order to build it offline."""

from pathlib import Path

from packaging.version import Version

from tfpatch.effects.bazel.prebuilt import support
from tfpatch.effects.sample.build_files import build_files
from tfpatch.effects.sample.layouts import LAYOUTS, Layout
from tfpatch.effects.sample.source_files import source_files

# These are the same in every layout, so they are kept as plain files.
_FILES = Path(__file__).parent / "files"
_COPIED_INTO_TENSORFLOW = ("generate_api.py", "macros.bzl", "python_configure.bzl")
# Local repositories here stand in for those that Bazel would download.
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
    """Write a tree in one of the LAYOUTS. It asks for this Bazel, and needs no download with it."""
    for path, data in _all_files(LAYOUTS[layout], bazel).items():
        target = root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data)


def _all_files(layout: Layout, bazel: Version) -> dict[str, bytes]:
    files = build_files(layout)
    for name in _COPIED_INTO_TENSORFLOW:
        files[f"tensorflow/{name}"] = (_FILES / name).read_bytes()

    repositories = set()
    for path, data in support.repositories({}).items():
        files[f"{_STAND_INS}/{path}"] = data
        repositories.add(path.partition("/")[0])

    texts = source_files(layout)
    texts |= _workspace_files(layout, bazel, repositories)
    texts |= _python_version_files(layout)
    for path, text in texts.items():
        files[path] = text.encode()
    return files


def _workspace_files(layout: Layout, bazel: Version, repositories: set[str]) -> dict[str, str]:
    """Return the files at the top of the tree, which set up Bazel and name its version."""
    folders = {name: f"{_STAND_INS}/{name}" for name in repositories}
    configure = (_FILES / "configure.py").read_text()
    files = {
        "WORKSPACE": support.workspace_text(folders) + _PYTHON_REPOSITORY,
        ".bazelrc": "\n".join([*support.offline_flags(bazel.major), _BAZELRC]),
        ".bazelignore": f"{_STAND_INS}\n",
        ".gitignore": "/.tf_configure.bazelrc\n/bazel-*\n",
        "configure.py": configure.replace('"0.0.0"', f"'{bazel}'"),
    }
    if layout.has_small_packages:  # the oldest releases name their Bazel in configure.py alone
        files[".bazelversion"] = f"{bazel}\n"
    return files


def _python_version_files(layout: Layout) -> dict[str, str]:
    """Return the files that say which Pythons the release supports."""
    classifiers = ""
    for version in layout.pythons:
        classifiers += f'    "Programming Language :: Python :: {version}",\n'
    files = {"tensorflow/tools/pip_package/setup.py": f"CLASSIFIERS = [\n{classifiers}]\n"}

    if layout.has_python_ops_package:  # a hermetic Python came in the same release
        for version in layout.pythons:
            files[f"requirements_lock_{version.replace('.', '_')}.txt"] = "numpy\n"
    return files
