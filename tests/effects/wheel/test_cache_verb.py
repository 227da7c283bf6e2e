"""`tfpatch cache` shows what `try` keeps, and clears only that."""

from tfpatch.ground.system import cache


def test_the_cache_is_shown_and_cleared(sets, monkeypatch, tmp_path):
    monkeypatch.setenv("TFPATCH_CACHE", str(tmp_path))
    (cache.folder("objects", cache.key("a")) / "object.o").write_text("12345")
    # A checkout of a release may hold the user's work.
    (cache.folder("releases", cache.key("v1")) / "edit").write_text("12345")
    (tmp_path / "not ours").write_text("12345")
    assert sets.run("cache", "--json").json["bytes"]["objects"] == 5

    sets.run("cache", "--clear")
    remaining = {path.name for path in tmp_path.rglob("*") if path.is_file()}
    assert remaining == {"edit", "not ours"}
