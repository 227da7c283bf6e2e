"""A folder's lock ends with its block."""

import multiprocessing
import time

from tfpatch.ground.system.locks import locked


def test_a_child_that_was_forked_meanwhile_does_not_keep_the_lock(tmp_path):
    messages = []
    child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(60,))
    with locked(tmp_path, messages.append):
        child.start()
    try:
        with locked(tmp_path, messages.append, patience=0):
            assert messages == []
    finally:
        child.kill()
        child.join()
