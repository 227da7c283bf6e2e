import subprocess

from tfpatch.effects.addon import library, quotes


def test_a_message_quotes_the_line_that_it_is_about(tmp_path):
    staged = library.as_staged(b"int above;\nint wrong = absent;\n", name="a.cc")
    (tmp_path / "a.cc").write_bytes(staged)
    compiler = subprocess.run(["g++", "-c", "a.cc"], cwd=tmp_path, capture_output=True, text=True)

    messages = quotes.corrected(compiler.stderr, {"a.cc": staged})
    assert "2 | int wrong = absent;" in messages
    assert "above" not in messages
