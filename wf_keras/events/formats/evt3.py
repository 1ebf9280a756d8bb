"""Prophesee's EVT 3.0: 16-bit words that update a decoder's state or emit events from it.

The evt3 library expands the words to events. This module corrects three of its results:

- It detects a wrap of the 24-bit timestamp only across a gap of up to 11 TIME_HIGH ticks (45 ms).
- It resets the low 12 bits of the timestamp at a TIME_HIGH word that repeats the current value.
- It uses 0 for a y or a vector base that the file has not yet set.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from wf_keras.events.recording import Columns

_ADDR_Y, _ADDR_X, _VECT_BASE_X, _VECT_12, _VECT_8, _TIME_HIGH = 0, 2, 3, 4, 5, 8
WORD_DTYPE = np.dtype("<u2")
EVENT_TYPES = (_ADDR_X, _VECT_12, _VECT_8)
_IGNORED_WORD = 0xE000  # Type OTHERS.
_MAX_SIDE = 2**11
# TIME_HIGH is monotonic, so a decrease is a wrap, unless it is small enough (0.5 seconds) to come
# from reordered data.
_MAX_JITTER = 2**7


def decode_events(blocks: Iterable[np.ndarray], origin_us: int) -> Iterator[Columns]:
    """Decodes uint16 words that start with a TIME_HIGH, and adds `origin_us` to the timestamps."""
    import evt3

    decoder = evt3.Decoder(_MAX_SIDE, _MAX_SIDE)
    for words, wrap_count in _split_at_wraps(_mask_unaddressed_events(blocks)):
        events = decoder.feed(words.tobytes())
        t = events.t.view(np.int64)
        # The library's own wrap count is also constant between the true wraps.
        if len(t) and (correction := origin_us + (wrap_count - (int(t[0]) >> 24) << 24)):
            t += correction
        yield Columns(events.x, events.y, t, events.p)


def _mask_unaddressed_events(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Yields copies of `blocks` without the events before the first y or the first vector base."""
    dependent_types = {_ADDR_Y: EVENT_TYPES, _VECT_BASE_X: (_VECT_12, _VECT_8)}
    for words in map(np.copy, blocks):
        for state_type, event_types in list(dependent_types.items()):
            sets_state = words >> 12 == state_type
            prefix = words
            if sets_state.any():
                prefix = words[: sets_state.argmax()]
                del dependent_types[state_type]
            prefix[np.isin(prefix >> 12, event_types, kind="sort")] = _IGNORED_WORD
        yield words


def _split_at_wraps(blocks: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, int]]:
    """Yields runs of words with their wrap count. Masks repeated TIME_HIGH words in place."""
    time_high, wrap_count = 0, 0  # The whole word with its type, so the first is never a repeat.
    for words in blocks:
        # As int16, the TIME_HIGH words are the smallest, so one comparison finds them.
        indices = np.flatnonzero(words.view("<i2") < (_TIME_HIGH + 1 << 12) - 2**16)
        time_highs = np.concatenate([[time_high], words[indices]])
        time_high, steps = time_highs[-1], time_highs[1:] - time_highs[:-1]
        words[indices[steps == 0]] = _IGNORED_WORD
        start = 0
        for wrap_index in indices[steps < -_MAX_JITTER]:
            yield words[start:wrap_index], wrap_count
            start, wrap_count = wrap_index, wrap_count + 1
        yield words[start:], wrap_count
