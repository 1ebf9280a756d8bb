import itertools
import subprocess
import sys
import threading

import pytest

from wf_keras.events.prefetching import prefetched


@pytest.mark.parametrize("items", [[], [None], [[], 0, None, *range(20)]])
def test_items_keep_their_order(items):
    assert list(prefetched(items)) == items


def test_an_error_comes_after_the_items_before_it():
    items = prefetched(1 // n for n in (1, -1, 0, 1))
    assert (next(items), next(items)) == (1, -1)
    with pytest.raises(ZeroDivisionError):
        next(items)


def test_it_runs_only_a_little_ahead_and_leaves_no_thread():
    before, source = set(threading.enumerate()), itertools.count()
    items = prefetched(source)
    next(items)
    items.close()
    assert next(source) < 10
    assert set(threading.enumerate()) <= before


def test_works_in_a_thread_that_outlives_the_main_one():
    program = (
        "import threading; from wf_keras.events.prefetching import prefetched;"
        "work = lambda: threading.main_thread().join() or print(*prefetched(range(5)));"
        "threading.Thread(target=work).start()"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).split() == b"0 1 2 3 4".split()
