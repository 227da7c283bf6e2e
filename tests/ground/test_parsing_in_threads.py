"""Parsing leaves the process's warnings as they were, also when threads do it at once."""

import warnings
from concurrent.futures import ThreadPoolExecutor

from tfpatch.ground.text import syntax


def test_threads_do_not_leave_warnings_switched_off():
    filters = list(warnings.filters)
    sources = [b"x = [%d]\n" % number * 2000 for number in range(40)]
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(syntax.parses, sources))
    assert warnings.filters == filters
