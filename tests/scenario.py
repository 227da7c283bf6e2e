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
USER_OPS_PY = "tensorflow/python/user_ops/user_ops.py"
# The kernel that the bundled set standard_ops adds, and the line that links it.
KERNEL = "tensorflow/core/kernels/x_do_nothing_op.cc"
KERNEL_DEP = '        "//tensorflow/core/kernels:x_do_nothing_op",\n'
# A plain text file, which the sample does not have until a test writes it.
NOTES = "tensorflow/notes.txt"

_VERBS_WITHOUT_A_TREE = ("list", "demo", "try", "package", "cache")


def git(folder, *arguments, stdin=None):
    """Run git in a folder, and return its output. A failure fails the test."""
    command = ["git", "-C", folder, *arguments]
    done = subprocess.run(command, input=stdin, check=True, stdout=subprocess.PIPE)
    return done.stdout.decode()


@dataclass
class Result:
    """What one command of tfpatch's gave."""

    status: int
    raw: bytes  # stdout
    err: str

    @property
    def out(self):
        return self.raw.decode()

    @property
    def json(self):
        return json.loads(self.raw)


class Project:
    """A folder in which a test edits files, and runs git and tfpatch.

    `capture` is pytest's `capfdbinary`. Where the folder `is_tree`, commands get it as `--tree`.
    """

    def __init__(self, root, capture, is_tree=True):
        self.root = root
        self.is_tree = is_tree
        self.capture = capture

    def at(self, root, is_tree=True):
        """Return the same tools for another folder."""
        return Project(root, self.capture, is_tree)

    def run(self, verb, *arguments, status=0):
        """Run tfpatch in this process, and require this exit status, or one of a tuple of them."""
        words = [verb]
        if self.is_tree and verb not in _VERBS_WITHOUT_A_TREE:
            words += ["--tree", str(self.root)]
        words += [str(argument) for argument in arguments]

        # What was printed before is no part of this command's output.
        self.capture.readouterr()
        actual_status = main.run(words)
        out, err = self.capture.readouterr()
        result = Result(status=actual_status, raw=out, err=err.decode())

        allowed = status if isinstance(status, tuple) else (status,)
        assert result.status in allowed, result.out + result.err
        return result

    def states(self):
        """Return the state of each set, by name, as `status` reports it."""
        sets = self.run("status", "--json").json["sets"]
        return {described["name"]: described["state"] for described in sets}

    # Files. They are read and written as bytes, so that line ends stay as the test gives them.

    def read(self, path):
        return (self.root / path).read_bytes().decode()

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(text.encode())

    def append(self, path, text):
        self.write(path, self.read(path) + text)

    def replace(self, path, old, new):
        """Replace each occurrence of a text, of which there must be at least one."""
        text = self.read(path)
        assert old in text
        self.write(path, text.replace(old, new))

    def snapshot(self):
        """Return every file and folder with its bytes and its mode. A folder's bytes are False."""
        snapshot = {}
        for name, path in self._paths_by_name().items():
            contents = path.read_bytes() if path.is_file() else False
            snapshot[name] = (contents, path.lstat().st_mode)
        return snapshot

    def stamps(self):
        """Return each file's time and inode, which show a write even of the same bytes."""
        stamps = {}
        for name, path in self._paths_by_name().items():
            if path.is_file():
                status = path.stat()
                stamps[name] = (status.st_mtime_ns, status.st_ino)
        return stamps

    def _paths_by_name(self):
        """List every file and folder but git's own, by its path from the root."""
        paths = {}
        for parent, folders, files in os.walk(self.root):
            if ".git" in folders:
                folders.remove(".git")
            for name in folders + files:
                # In a linked worktree, .git is a file.
                if name != ".git":
                    path = self.root / parent / name
                    paths[str(path.relative_to(self.root))] = path
        return paths

    # git

    def git(self, *arguments, stdin=None):
        return git(self.root, *arguments, stdin=stdin)

    def commit(self, files):
        """Write these texts, by path, and commit them with whatever else has changed."""
        for path, text in files.items():
            self.write(path, text)
        subject = f"Change {', '.join(files)}"
        self.git("add", "-A")
        self.git("commit", "-qm", subject[:60])

    def diff_for(self, files, ids=True):
        """Return git's diff from the files as they are to these texts. The files stay as they are.

        Without `ids`, the diff lacks the lines by which the old files could be found in git.
        """
        self.git("add", "-A")
        for path, text in files.items():
            self.write(path, text)
        diff = self.git("diff")
        self.git("checkout", "-q", "--", *files)

        if ids:
            return diff
        return re.sub("^index .*\n", "", diff, flags=re.MULTILINE)

    # BUILD files

    @property
    def packages(self):
        return Packages(FolderTree(self.root))

    def owner(self, path):
        """Return the rule that builds a file."""
        return self.packages.compiler_of(path)

    def reaches(self, start, path):
        """Tell whether `start` depends on the rule that builds a file.

        `start` is a label, or a file that stands for the rule that builds it.
        """
        if start.startswith("//"):
            label = Label.parse(start)
        else:
            label = self.owner(start).label
        return self.owner(path).label in self.packages.reached(label, "tensorflow")

    # Sets

    def write_set(self, name, body="", files=None, version="1.0.0", extra=None):
        """Write a set into sets/NAME beside the tree, and return its folder.

        `body` is the manifest after its version. `files` go under files/tensorflow/, and `extra`
        beside the manifest.
        """
        folder = self.at(self.root.parent / "sets" / name)
        heading = f'format = 1\nname = "{name}"\nversion = "{version}"\n'
        folder.write("patchset.toml", heading + textwrap.dedent(body))
        for path, text in (files or {}).items():
            folder.write(f"files/tensorflow/{path}", text)
        for path, text in (extra or {}).items():
            folder.write(path, text)
        return folder.root


def numbered(last, first=1):
    """Write a text whose lines are the numbers from `first` to `last`."""
    return "".join(f"{number}\n" for number in range(first, last + 1))


def similar_rules(*names, extra=None):
    """Write BUILD rules that end alike. The one that `extra` names has one more dep."""
    rules = []
    for name in names:
        deps = [":x", ":y", ":z"]
        if name == extra:
            deps.append("//new:dep")
        dep_lines = "".join(f'        "{dep}",\n' for dep in deps)
        rules.append(f'cc_library(\n    name = "{name}",\n    deps = [\n{dep_lines}    ],\n)\n')
    return "\n".join(rules)


def add_dep(dep, rule="roll_op", file=KERNELS_BUILD):
    """Write a manifest's entry that adds a dep to a rule."""
    return f'[[edit]]\nfile = "{file}"\nrule = "{rule}"\nadd = {{ deps = ["{dep}"] }}\n'


def buildifier_changes(buildifier, path, data):
    """Tell whether buildifier would format these contents of a file otherwise."""
    command = [buildifier, f"--path={path}"]
    formatted = subprocess.run(command, input=data, check=True, stdout=subprocess.PIPE)
    return formatted.stdout != data
