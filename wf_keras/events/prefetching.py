"""Making an iterator's next items on another thread, while the caller uses the last."""

import collections
import concurrent.futures
import itertools
from collections.abc import Generator, Iterable

from wf_keras.threads import Threads

_AHEAD = 3


def prefetched[Item](items: Iterable[Item]) -> Generator[Item]:
    """Yields `items` in order, and raises their error in its place. Closing it ends the thread.

    It saves time only if both sides release the GIL for long spells, as NumPy and h5py do.
    """
    iterator = iter(items)
    with Threads(1) as thread:

        def ask() -> concurrent.futures.Future[list[Item]]:
            return thread.submit(list, itertools.islice(iterator, 1))

        coming = collections.deque(ask() for _ in range(_AHEAD))
        while made := coming.popleft().result():
            coming.append(ask())
            yield made.pop()
