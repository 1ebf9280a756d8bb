"""A bounded sample of a file's events, for checks that must not depend on chunk boundaries."""

import numpy as np

from wf_keras.events.recording import EVENT_DTYPE, concatenate

_MAX_SAMPLE_COUNT = 2**15


class StridedSample:
    """Every n-th event in file order, where n is the smallest power of two that bounds the size."""

    def __init__(self) -> None:
        self._parts: list[np.ndarray] = []
        self._event_count = 0
        self.stride = 1

    def add_events(self, events: np.ndarray) -> np.ndarray:
        """Samples the file's next chunk, and returns the events that were selected from it."""
        offset, previous_stride = self._event_count, self.stride
        self._event_count += len(events)
        while self._event_count > self.stride * _MAX_SAMPLE_COUNT:
            self.stride *= 2
        if self.stride > previous_stride:
            self._parts = [_copy_strided(self.get_events(), 0, self.stride // previous_stride)]
        selected = _copy_strided(events, -offset % self.stride, self.stride)
        if len(selected):
            self._parts.append(selected)
        return selected

    def get_events(self) -> np.ndarray:
        return concatenate(self._parts, EVENT_DTYPE)


def _copy_strided(events: np.ndarray, offset: int, stride: int) -> np.ndarray:
    # As opaque records, because NumPy copies structured arrays field by field.
    return events.view(f"V{events.itemsize}")[offset::stride].copy().view(events.dtype)
