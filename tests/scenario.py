"""What the tests use to act as a user: a tree, the command line, and sets of their own."""

import json
import os
import re
import subprocess
import textwrap
from dataclasses import dataclass

from tfpatch.cli import main
from tfpatch.ground.text.starlark.labels import Label
from tfpatch.model.layout.packages import Packages
from tfpatch.model.tree.folder import FolderTree

CORE_BUILD = "tensorflow/core/BUILD"
KERNELS_BUILD = "tensorflow/core/kernels/BUILD"
KERNEL = "tensorflow/core/kernels/x_do_nothing_op.cc"
KERNEL_DEP = '        "//tensorflow/core/kernels:x_do_nothing_op",\n'
NOTES = "tensorflow/notes.txt"
USER_OPS_PY = "tensorflow/python/user_ops/user_ops.py"


def git(folder, *arguments, stdin=None):
    return subprocess.run(
        ["git", "-C", folder, *arguments], input=stdin, check=True, stdout=subprocess.PIPE
    ).stdout.decode()


@dataclass
class Result:
    status: int
    raw: bytes
    err: str

    @property
    def out(self):
        return self.raw.decode()

    @property
    def json(self):
        return json.loads(self.raw)


class Project:
    def __init__(self, root, capture, is_tree=True):
        self.root = root
        self.is_tree = is_tree
        self.capture = capture

    def at(self, root, is_tree=True):
        return Project(root, self.capture, is_tree)

    def run(self, verb, *arguments, status=0):
        self.capture.readouterr()
        tree = (
            []
            if verb in ("list", "demo", "try", "package", "cache") or not self.is_tree
            else ["--tree", str(self.root)]
        )
        found = main.run([verb, *tree, *map(str, arguments)])
        out, err = self.capture.readouterr()
        result = Result(found, out, err.decode())
        assert found in (status if isinstance(status, tuple) else [status]), result.out + result.err
        return result

    def git(self, *arguments, stdin=None):
        return git(self.root, *arguments, stdin=stdin)

    def read(self, path):
        return (self.root / path).read_bytes().decode()

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(text.encode())

    def append(self, path, text):
        self.write(path, self.read(path) + text)

    def replace(self, path, old, new):
        assert old in self.read(path)
        self.write(path, self.read(path).replace(old, new))

    def commit(self, files):
        for path, text in files.items():
            self.write(path, text)
        self.git("add", "-A")
        self.git("commit", "-qm", f"Change {', '.join(files)}"[:60])

    def diff_for(self, files, ids=True):
        """git's diff from the files as they are to these texts. The tree stays as it is."""
        self.git("add", "-A")
        for path, text in files.items():
            self.write(path, text)
        diff = self.git("diff")
        self.git("checkout", "-q", "--", *files)
        return diff if ids else re.sub("^index .*\n", "", diff, flags=re.MULTILINE)

    def _files(self):
        for parent, folders, names in os.walk(self.root):
            folders[:] = [name for name in folders if name != ".git"]
            yield from (self.root / parent / name for name in folders + names if name != ".git")

    def snapshot(self):
        """Every file and folder, with its bytes and its mode."""
        return {
            str(path.relative_to(self.root)): (
                path.is_file() and path.read_bytes(),
                path.lstat().st_mode,
            )
            for path in self._files()
        }

    def stamps(self):
        files = (path for path in self._files() if path.is_file())
        return {
            str(path.relative_to(self.root)): (path.stat().st_mtime_ns, path.stat().st_ino)
            for path in files
        }

    def states(self):
        return {
            found["name"]: found["state"] for found in self.run("status", "--json").json["sets"]
        }

    @property
    def packages(self):
        return Packages(FolderTree(self.root))

    def owner(self, path):
        return self.packages.compiler_of(path)

    def reaches(self, start, path):
        """Whether a rule, or the rule that builds a file, depends on the rule that builds another file."""
        label = Label.parse(start) if start.startswith("//") else self.owner(start).label
        return self.owner(path).label in self.packages.reached(label, "tensorflow")

    def write_set(self, name, body="", files=None, version="1.0.0", extra=None):
        """`files` go under files/tensorflow/, and `extra` beside the manifest."""
        folder = self.root.parent / "sets" / name
        manifest = f'format = 1\nname = "{name}"\nversion = "{version}"\n{textwrap.dedent(body)}'
        in_tree = {f"files/tensorflow/{path}": text for path, text in (files or {}).items()}
        for path, text in {"patchset.toml": manifest, **in_tree, **(extra or {})}.items():
            self.at(folder).write(path, text)
        return folder


def numbered(last, first=1):
    return "".join(f"{number}\n" for number in range(first, last + 1))


def similar_rules(*names, extra=None):
    """Rules that end alike. The one that `extra` names has one more dep."""
    deps = '        ":x",\n        ":y",\n        ":z",\n'
    more = '        "//new:dep",\n'
    return "\n".join(
        f'cc_library(\n    name = "{name}",\n    deps = [\n{deps}{more * (name == extra)}    ],\n)\n'
        for name in names
    )


def add_dep(dep, rule="roll_op", file=KERNELS_BUILD):
    return f'[[edit]]\nfile = "{file}"\nrule = "{rule}"\nadd = {{ deps = ["{dep}"] }}\n'


def buildifier_changes(buildifier, path, data):
    formatted = subprocess.run(
        [buildifier, f"--path={path}"], input=data, check=True, stdout=subprocess.PIPE
    )
    return formatted.stdout != data
