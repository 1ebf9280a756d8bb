import numpy as np
import pytest

from wf_keras.events.strided_sample import StridedSample


@pytest.mark.parametrize("chunk_count", [1, 7, 300])
def test_sample_is_independent_of_chunk_boundaries(make_events, chunk_count):
    source, sample = make_events(200_000), StridedSample()
    for chunk in np.array_split(source, chunk_count):
        sample.add_events(chunk)
    assert sample.stride == 8
    np.testing.assert_array_equal(sample.get_events(), source[::8])
