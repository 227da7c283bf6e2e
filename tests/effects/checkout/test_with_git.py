"""Any mix of tfpatch's verbs, the user's edits and git's commands loses nothing, and is told truly.

Every line that anyone writes is unique and names its author, so the files alone say whose lines
they hold. TFPATCH_TEST_EXAMPLES sets the number of sessions.
"""

import itertools
import os
import re
import shutil
import subprocess
from typing import NamedTuple

from hypothesis import HealthCheck, Phase, event, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from scenario import Project, git

ONE = "tensorflow/one.txt"
TWO = "tensorflow/two.txt"
NEW = "tensorflow/new.txt"
STOCK = {
    ONE: [f"stock one {number}\n" for number in range(40)],
    TWO: [f"stock two {number}\n" for number in range(40)],
}


class Edit(NamedTuple):
    """One line that a set writes: before a stock line, or in its place."""

    path: str
    number: int  # of that stock line
    replaces: bool = False

    @property
    def stock_line(self):
        return STOCK[self.path][self.number]


EDITS = {
    "a": [Edit(ONE, 4), Edit(ONE, 20, replaces=True), Edit(TWO, 4)],
    "b": [Edit(ONE, 12, replaces=True), Edit(TWO, 20)],
    "c": [Edit(TWO, 32)],
}
SETS = st.sampled_from(sorted(EDITS))
FILES = st.sampled_from([ONE, TWO])
PLACES = st.sampled_from([4, 5, 13, 21, 22, 32]) | st.integers(0, 44)  # often beside a set's line
# Its groups are our side, the base, and their side.
CONFLICT = re.compile(
    r"^<{7} .*\n((?:.*\n)*?)\|{7}.*\n((?:.*\n)*?)={7}\n((?:.*\n)*?)>{7} .*\n", re.MULTILINE
)


def line_of(name, edit):
    """Return the line that an edit of the named set writes."""
    return edit.stock_line.replace("stock", f"set {name} at")


def nth_edit(name, index):
    return EDITS[name][index % len(EDITS[name])]


def with_edit(lines, name, edit):
    lines = list(lines)
    index = lines.index(edit.stock_line)
    if edit.replaces:
        del lines[index]
    lines.insert(index, line_of(name, edit))
    return lines


def replaced_stock_lines():
    """Return the stock line that each replacing line of a set stands for."""
    replaced = {}
    for name, edits in EDITS.items():
        for edit in edits:
            if edit.replaces:
                replaced[line_of(name, edit)] = edit.stock_line
    return replaced


REPLACED = replaced_stock_lines()


def written_by(authors, lines):
    return {line for line in lines if line.startswith(authors)}


def only_adds_different_lines(conflict):
    ours, base, theirs = conflict
    return not base and set(ours.splitlines()).isdisjoint(theirs.splitlines())


def prepare(place):
    """Write an upstream repository, a clone of it with two branches, and the three sets."""
    upstream = place.at(place.root / "upstream")
    upstream.write("tensorflow/tensorflow.bzl", 'VERSION = "2.16.1"\n')
    upstream.git("init", "-q", "--template=")
    upstream.commit({path: "".join(lines) for path, lines in STOCK.items()})
    for name, edits in EDITS.items():
        files = dict(STOCK)
        for edit in edits:
            files[edit.path] = with_edit(files[edit.path], name, edit)
        patch = upstream.diff_for({path: "".join(lines) for path, lines in files.items()})
        new_files = {"new.txt": "new file of a\n"} if name == "a" else {}
        manifest = '[[patch]]\nsource = "p.patch"\n'
        upstream.write_set(name, manifest, new_files, extra={"p.patch": patch})

    git(place.root, "clone", "-q", "--template=", "upstream", "tree")
    tree = place.at(place.root / "tree")
    tree.git("remote", "set-url", "origin", "../upstream")
    tree.git("config", "merge.conflictStyle", "diff3")
    tree.git("config", "maintenance.auto", "false")
    tree.git("checkout", "-qb", "other", "origin/main")
    tree.commit({ONE: "upstream other\n" + "".join(STOCK[ONE][:36])})
    tree.git("checkout", "-q", "main")


class Session(RuleBasedStateMachine):
    """One user's work in a fresh copy of the template. Hypothesis picks the steps."""

    def __init__(self, template, place):
        super().__init__()
        shutil.rmtree(place.root, ignore_errors=True)
        shutil.copytree(template.root, place.root)
        self.sets = place.root / "sets"
        self.tree = place.at(place.root / "tree")
        self.upstream = place.at(place.root / "upstream")
        self.numbers = itertools.count()
        self.lines_of = {}  # each set's lines, which `capture` changes
        for name, edits in EDITS.items():
            self.lines_of[name] = {line_of(name, edit) for edit in edits}
        self.replaced = dict(REPLACED)
        self.known = set()  # the sets that were applied, and not reverted since
        self.found_there = set()  # lines of sets that the tree had before their set was applied
        self.may_refuse = False  # whether the user or a conflict has touched a set's line

    def lines(self, path):
        return self.tree.read(path).splitlines(keepends=True)

    def files(self):
        return {path: self.lines(path) for path in (ONE, TWO)}

    def on_disk(self):
        return {*self.lines(ONE), *self.lines(TWO)}

    def in_commit(self, revision):
        texts = self.tree.git("show", f"{revision}:{ONE}", f"{revision}:{TWO}")
        return set(texts.splitlines(keepends=True))

    def of_sets(self, names):
        lines = set()
        for name in names:
            lines |= self.lines_of[name]
        return lines

    def without(self, lines, of_sets):
        """Return the lines as they would be had these lines of sets never been applied."""
        result = []
        for line in lines:
            if line not in of_sets:
                result.append(line)
            elif line in self.replaced:
                result.append(self.replaced[line])
        return result

    def try_git(self, *arguments):
        """Run a command of git's that may fail or conflict, and then check the status."""
        subprocess.run(["git", "-C", self.tree.root, *arguments], capture_output=True, check=False)
        if (self.tree.root / ".git/rebase-merge").exists():
            self.tree.git("rebase", "--abort")
        if self.tree.git("ls-files", "--unmerged"):
            event("git had a conflict")
            self.settle_conflicts()
        self.check_status()

    def settle_conflicts(self):
        """Do as a user might: keep both sides' additions, or give up."""
        conflicts = CONFLICT.findall(self.tree.read(ONE)) + CONFLICT.findall(self.tree.read(TWO))
        if conflicts and all(map(only_adds_different_lines, conflicts)):
            for path in (ONE, TWO):
                self.tree.write(path, CONFLICT.sub(r"\1\3", self.tree.read(path)))
            self.tree.git("reset", "-q")
        else:
            self.tree.git("reset", "-q", "--hard")

    def run(self, verb, *arguments):
        """Run a verb, which may move no line but the sets'. A refusal changes nothing at all."""
        before = self.files()
        result = self.tree.run(verb, *arguments, status=(0, 1))
        event(f"{verb} {'was refused' if result.status else 'worked'}")
        if result.status:
            assert self.files() == before
        everything = self.of_sets(EDITS)
        for path, lines in self.files().items():
            assert self.without(lines, everything) == self.without(before[path], everything)
        return result

    def check_status(self):
        """Check that each set's state agrees with the lines in the files. Return the states."""
        states = self.tree.states()
        assert states.keys() == self.known
        on_disk, in_head = self.on_disk(), self.in_commit("HEAD")
        for name, state in states.items():
            event(f"status was {state}")
            own = self.lines_of[name]
            if state == "applied":
                assert own - in_head - self.found_there <= on_disk
                assert own & (on_disk | in_head | self.found_there)
            elif state == "gone":
                assert not own & on_disk - in_head - self.found_there
            elif not self.may_refuse:
                assert own & (on_disk | in_head | self.found_there)
        return states

    @initialize(names=st.lists(SETS, min_size=1, max_size=2, unique=True), place=st.none() | PLACES)
    def start(self, names, place):
        if place is not None:
            self.add_line(ONE, place)
        for name in names:
            self.apply(name, commit=False)

    @rule(name=SETS, commit=st.sampled_from([False, False, True]))
    def apply(self, name, commit):
        state = self.tree.states().get(name)
        had = self.on_disk()
        options = ["--no-check"]
        if commit:
            options.append("--commit")
        result = self.run("apply", self.sets / name, *options)
        if result.status:
            # Upstream may have taken the set's place, and a commit may be refused for staged work.
            assert self.may_refuse or commit or "not fit" in result.err, result.err
        else:
            if state in (None, "gone"):
                self.found_there |= self.lines_of[name] & had
            self.known.add(name)
            if not self.may_refuse:
                assert self.lines_of[name] - self.in_commit("HEAD") <= self.on_disk()
            assert self.check_status()[name] != "gone"

    @rule(name=SETS)
    def revert_one(self, name):
        if name in self.known:
            self.revert([name], name)

    def revert(self, names, *arguments):
        """Revert the named sets. Their lines must go, and none that was pulled may."""
        in_head = self.in_commit("HEAD")
        pulled = self.in_commit(self.tree.git("merge-base", "HEAD", "origin/main").strip())
        had = self.on_disk()
        result = self.run("revert", *arguments)
        if result.status:
            # Reverting one set plans the others again, and HEAD may have left them no place.
            assert self.may_refuse or (arguments and "not fit" in result.err), result.err
            return
        self.known -= set(names)
        removed = had - self.on_disk()
        assert not removed & pulled
        assert removed <= self.of_sets(names) or arguments
        assert self.of_sets(names) & had - in_head - self.found_there <= removed
        if not arguments:
            # `run` has shown that every other line is in its place.
            restored = {self.replaced[line] for line in removed & self.replaced.keys()}
            assert self.on_disk() - had == restored
        self.check_status()

    @rule()
    def revert_all(self):
        had_a = "a" in self.known
        self.revert(sorted(self.known))
        if had_a and not self.known and NEW not in self.tree.git("log", "--all", "--name-only"):
            assert not (self.tree.root / NEW).exists()

    @rule(index=st.integers(0, 2), path=FILES, place=PLACES)
    def capture(self, index, path, place):
        """The user adds a line and saves it. No line of HEAD's may enter the set, or go with it."""
        applied = [name for name, state in self.tree.states().items() if state != "gone"]
        if not applied:
            return
        name = applied[index % len(applied)]
        newest = self.write_line(path, place)
        before, in_head = self.files(), self.in_commit("HEAD")
        result = self.tree.run("capture", "--into", name, path, status=(0, 1))
        assert self.files()[path] == before[path]
        if result.status:
            return
        event("capture worked")
        patches = "".join(patch.read_text() for patch in sorted((self.sets / name).glob("*.patch")))
        added = set(re.findall(r"^\+(\w.*\n)", patches, re.MULTILINE))
        removed = set(re.findall(r"^-(\w.*\n)", patches, re.MULTILINE))
        captured = added - removed - self.lines_of[name]
        assert newest in captured
        assert in_head.isdisjoint(captured - written_by("set", captured))
        assert written_by("upstream", removed).isdisjoint(before[path])
        self.lines_of[name] = added - removed
        # The set's lines now stand in runs, and in stashes as the user's.
        self.may_refuse = True
        self.found_there |= captured & self.of_sets(set(EDITS) - {name})

    def write_line(self, path, place):
        line = f"user {next(self.numbers)}\n"
        lines = self.lines(path)
        lines.insert(place, line)
        self.tree.write(path, "".join(lines))
        return line

    @rule(path=FILES, place=PLACES)
    def add_line(self, path, place):
        self.write_line(path, place)
        self.check_status()

    @rule(name=SETS, index=st.integers(0, 2), how=st.sampled_from(["undo", "move", "reword"]))
    def meddle(self, name, index, how):
        """The user takes out one line of a set, moves it, or writes another in its place."""
        edit = nth_edit(name, index)
        line = line_of(name, edit)
        lines = self.lines(edit.path)
        if line not in lines:
            return
        if how == "reword":
            reworded = f"user {next(self.numbers)}\n"
            lines[lines.index(line)] = reworded
            if line in REPLACED:
                self.replaced[reworded] = REPLACED[line]
        else:
            lines = self.without(lines, {line})
            if how == "move" and not edit.replaces:
                lines.append(line)
        self.may_refuse = True
        self.tree.write(edit.path, "".join(lines))
        self.check_status()

    @rule(path=FILES, place=PLACES, takes=st.none() | SETS, index=st.integers(0, 2))
    def pull(self, path, place, takes, index):
        """Upstream adds a line of its own, and perhaps one that a set has too."""
        lines = self.upstream.read(path).splitlines(keepends=True)
        lines.insert(place, f"upstream {next(self.numbers)}\n")
        if takes:
            edit = nth_edit(takes, index)
            if edit.path == path and line_of(takes, edit) not in lines:
                lines = with_edit(lines, takes, edit)
        self.upstream.commit({path: "".join(lines)})
        self.try_git("pull", "-q", "--rebase", "--autostash")

    @rule(
        branch=st.sampled_from(["main", "other"]),
        how=st.sampled_from(["--merge", "--force", "--quiet"]),
    )
    def switch(self, branch, how):
        self.try_git("checkout", how, branch)

    @rule()
    def stash(self):
        self.try_git("stash", "pop" if self.tree.git("stash", "list") else "push")

    @rule(clean=st.booleans(), back=st.booleans())
    def reset(self, clean, back):
        if clean:
            self.tree.git("clean", "-qfd")
        self.try_git("reset", "--hard", "HEAD~" if back else "HEAD")

    @rule()
    def uncommit(self):
        """What the last commit brought stays in the files, as the user's or the sets' again."""
        self.found_there |= self.of_sets(EDITS) & self.in_commit("HEAD")
        self.try_git("reset", "HEAD~")

    @rule()
    def commit(self):
        self.tree.git("add", "-A")
        self.try_git("commit", "-qm", f"Work {next(self.numbers)}")

    @rule()
    def diff(self):
        """The diff of the applied sets holds their lines, and nobody else's."""
        result = self.tree.run("diff", status=(0, 1))
        changed = set(re.findall(r"^[-+](\w.*\n)", result.out, re.MULTILINE))
        if not self.may_refuse:
            assert written_by(("user", "upstream"), changed) <= self.of_sets(EDITS)

    def teardown(self):
        self.revert_all()


def test_nothing_is_lost_and_status_agrees_with_the_files(tmp_path, capfdbinary):
    template = Project(tmp_path / "template", capfdbinary)
    prepare(template)
    place = template.at(tmp_path / "place")
    options = settings(
        max_examples=int(os.environ.get("TFPATCH_TEST_EXAMPLES", "40")),
        stateful_step_count=14,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],  # shrinking a session of real commands takes many minutes
    )
    run_state_machine_as_test(lambda: Session(template, place), settings=options)
