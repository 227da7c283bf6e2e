"""Each spelling of Python 2 is found, and nothing that only looks like one."""

import pytest

from tfpatch.ground.text import python2, syntax


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("print a, (b, c)  # print d", "print(a, (b, c))  # print d"),
        ("if a: print 'x;y',", "if a: print('x;y', end=\" \")"),
        ("print >>log, a\nprint b", "print(a, file=log)\nprint(b)"),
        ("print f(a,\n  b)", "print(f(a,\n  b))"),
        ("try: a\nexcept (A, B), error: b", "try: a\nexcept (A, B) as error: b"),
        ("raise A, 'why'", "raise A('why')"),
        ("raise a[0], a[1], a[2]", "raise a[0](a[1]).with_traceback(a[2])"),
        ("exec code in names", "exec(code, names)"),
        ("a = `b` <> ur'0755' + 0755 + 1L", "a = repr(b) != r'0755' + 0o755 + 1"),
        ("if a:\n\tb\n        c", "if a:\n        b\n        c"),
    ],
)
def test_an_old_spelling_gets_its_new_one(old, new):
    translation = python2.translate(old.encode())
    assert translation.spellings
    assert translation.data.decode() == new
    assert syntax.parses(translation.data)


def test_another_syntax_error_is_not_taken_for_python_2():
    code = b'"""\nprint a\n"""\nprint(a)\nif a:\n\tb = 1e-05\nif\n'
    assert not python2.translate(code).spellings
