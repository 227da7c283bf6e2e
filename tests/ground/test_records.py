"""Each way in which a remembered result can be stale, and the ways in which it is not."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tfpatch.ground.system.records import Record


@pytest.fixture
def source(tmp_path):
    """A folder with a header in it."""
    folder = tmp_path / "source"
    folder.mkdir()
    (folder / "a.h").write_text("one")
    return folder


@pytest.fixture
def record(tmp_path):
    (tmp_path / "cache").mkdir()
    return Record(tmp_path / "cache/record.json", key=("g++", "-O2"))


def remember(record, *, read=(), looked_for=(), meanwhile=None):
    """Do some work that reads these paths. `meanwhile` is what the user does while it runs."""
    inputs = record.begin()
    if meanwhile:
        meanwhile()
    inputs.add(read)
    inputs.add_lookups(looked_for)
    record.save({"answer": 42}, inputs)


def rewrite_keeping_size_and_time(path):
    """Change a file as `cp -p` or an archive can."""
    status = path.stat()
    path.write_text("two")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def replace_with_folder(path):
    path.unlink()
    path.mkdir()


def replace_with_link_to_a_copy(path):
    path.rename(path.with_name("b.h"))
    path.symlink_to("b.h")


CHANGES = {
    "edited": lambda path: path.write_text("something else"),
    "same size and time": rewrite_keeping_size_and_time,
    "deleted": os.unlink,
    "its folder deleted": lambda path: shutil.rmtree(path.parent),
    "made executable": lambda path: path.chmod(0o755),
    "now a folder": replace_with_folder,
    "now a link": replace_with_link_to_a_copy,
}
each_change = pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)


def test_a_result_holds_while_nothing_changes(record, source):
    assert record.load() is None
    remember(record, read=[source, source / "a.h", source / "no.h"], looked_for=[source / "nor.h"])
    assert record.load().value == {"answer": 42}
    assert source / "a.h" in record.load().inputs


@each_change
def test_an_input_changes_afterwards(record, source, change):
    remember(record, read=[source / "a.h"])
    change(source / "a.h")
    assert record.load() is None


@each_change
def test_an_input_changes_while_the_work_runs(record, source, change):
    remember(record, read=[source / "a.h"], meanwhile=lambda: change(source / "a.h"))
    assert record.load() is None


def test_an_input_that_was_added_early_is_edited_and_put_back(record, source):
    inputs = record.begin()
    inputs.add([source / "a.h"])
    (source / "a.h").write_text("two")
    record.save((source / "a.h").read_text(), inputs)
    (source / "a.h").write_text("one")
    assert record.load() is None


def test_a_hard_linked_input_changes_and_keeps_its_size_and_time(record, source):
    os.link(source / "a.h", source / "installed.h")
    remember(record, read=[source / "a.h"])
    rewrite_keeping_size_and_time(source / "installed.h")
    assert record.load() is None


def test_another_hard_link_is_no_change_and_is_looked_into_once(record, source, tmp_path):
    remember(record, read=[source / "a.h"])
    os.link(source / "a.h", source / "installed.h")
    assert record.load()
    renewed = (tmp_path / "cache/record.json").stat()
    assert record.load().inputs.touched() == []
    assert (tmp_path / "cache/record.json").stat().st_ino == renewed.st_ino


def test_a_file_too_large_to_hash_changes(record, source):
    with open(source / "compiler", "wb") as stream:
        stream.truncate(2**25)
    remember(record, read=[source / "compiler"])
    assert record.load()
    with open(source / "compiler", "r+b") as stream:
        stream.write(b"new")
    assert record.load() is None


@pytest.mark.parametrize("kind", ["read", "looked_for"])
@pytest.mark.parametrize("name", ["new.h", "sub/new.h"])
def test_an_absent_file_appears(record, source, kind, name):
    def create():
        (source / name).parent.mkdir(exist_ok=True)
        (source / name).write_text("")

    remember(record, **{kind: [source / name]})
    create()
    assert record.load() is None

    (source / name).unlink()
    remember(record, **{kind: [source / name]}, meanwhile=create)
    assert record.load() is None


def test_a_lookup_depends_on_nothing_but_existence(record, source):
    remember(record, looked_for=[source, source / "a.h"])
    (source / "a.h").write_text("edited")
    (source / "b.h").write_text("")
    assert record.load()
    (source / "a.h").unlink()
    assert record.load() is None


def test_a_folder_depends_on_its_names_only(record, source):
    remember(record, read=[source])
    (source / "a.h").write_text("edited")
    (source / "swap").write_text("")
    (source / "swap").unlink()
    assert record.load()
    (source / "a.h").rename(source / "b.h")
    assert record.load() is None


@pytest.mark.parametrize("target", ["a.h", "absent.h"])
def test_a_link_changes_with_its_target(record, source, target):
    (source / "link.h").symlink_to(target)
    remember(record, read=[source / "link.h"])
    assert record.load()
    (source / target).write_text("edited")
    assert record.load() is None


def test_a_link_above_an_input_is_pointed_elsewhere(record, source, tmp_path):
    other = shutil.copytree(source, tmp_path / "other")
    rewrite_keeping_size_and_time(other / "a.h")
    current = tmp_path / "current"
    current.symlink_to(source)
    remember(record, read=[current / "a.h"])
    current.unlink()
    current.symlink_to(other)
    assert record.load() is None


def test_a_path_that_no_file_can_have(record, source):
    remember(record, read=[f"{source}/a\0b", source / "a.h/b"], looked_for=[f"{source}/c\0d"])
    assert record.load()


def test_copies_share_a_result_through_relative_inputs(source, tmp_path):
    path = tmp_path / "record.json"
    remember(Record(path, root=source), read=["a.h"], looked_for=["b.h"])
    copy = shutil.copytree(source, tmp_path / "copy")
    assert Record(path, root=copy).load()
    rewrite_keeping_size_and_time(source / "a.h")
    assert Record(path, root=source).load() is None
    (copy / "b.h").write_text("")
    assert Record(path, root=copy).load() is None


@pytest.mark.parametrize("name", ["a.h", "looked_for.h"])
def test_an_input_of_an_included_result_changes(record, source, tmp_path, name):
    first = Record(tmp_path / "cache/first.json")
    remember(first, read=[source / "a.h"], looked_for=[source / "looked_for.h"])
    inputs = record.begin()
    inputs.include(first.load().inputs)
    record.save("second", inputs)
    assert record.load()
    (source / name).write_text("edited")
    assert record.load() is None


def test_an_included_result_does_not_vouch_for_a_newer_reading(record, source, tmp_path):
    first = Record(tmp_path / "cache/first.json")
    remember(first, read=[source / "a.h"])
    earlier = first.load().inputs
    (source / "a.h").write_text("edited")
    inputs = record.begin()
    inputs.add([source / "a.h"])
    inputs.include(earlier)
    record.save("made from both versions", inputs)
    assert record.load() is None


def test_another_key(record, tmp_path):
    remember(record)
    assert Record(tmp_path / "cache/record.json", key=("g++", "-O0")).load() is None


def test_work_that_is_interrupted_leaves_no_result(record, tmp_path):
    remember(record)
    record.begin()
    assert record.load() is None
    assert list((tmp_path / "cache").iterdir()) == []


@pytest.mark.parametrize("inputs", [None, [], {}, {"versions": {"/a": []}, "lookups": {}}])
def test_a_damaged_record(record, tmp_path, inputs):
    path = tmp_path / "cache/record.json"
    remember(record)
    whole = path.read_text()
    for text in ("", "[]", whole[:-5], json.dumps({**json.loads(whole), "inputs": inputs})):
        path.write_text(text)
        assert record.load() is None


def test_a_reader_never_sees_half_a_record(record, tmp_path):
    inputs = record.begin()
    record.save("old", inputs)
    with open(tmp_path / "cache/record.json") as reader:
        record.save("new", inputs)
        assert json.load(reader)["value"] == "old"
    assert os.listdir(tmp_path / "cache") == ["record.json"]


RUN_ONCE = """
import sys
from pathlib import Path
from tfpatch.ground.system.records import Record

record = Record(Path(sys.argv[1]), code=Path(sys.argv[2]))
if not record.load():
    print("worked")
    record.save(None, record.begin())
"""


def test_the_code_changes_between_two_runs(source, tmp_path):
    def works():
        command = [sys.executable, "-c", RUN_ONCE, tmp_path / "record.json", source]
        return bool(subprocess.check_output(command))

    assert works()
    (source / "__pycache__").mkdir()
    (source / "__pycache__/a.pyc").write_text("")
    assert not works()
    rewrite_keeping_size_and_time(source / "a.h")
    assert works()
