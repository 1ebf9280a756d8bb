import numpy as np
import pytest
import tensorflow as tf

from wf_keras.datasets import EventAugmentation, event_batches

# The sensor's centre, a point 4 pixels to its right, and padding.
EVENTS = np.tile(np.float32([[5, 3, 10, 1], [9, 3, 20, -1], [0, 0, 0, 0]]), (500, 1, 1))


def augmented(**options):
    return EventAugmentation(7, 11, **options)(EVENTS, tf.constant([1, 2])).numpy()


def test_the_defaults_change_nothing():
    np.testing.assert_array_equal(augmented(), EVENTS)


def test_translation_moves_a_window_as_one_by_whole_pixels():
    shifts = augmented(translation=2)[:, :2] - EVENTS[:, :2]
    np.testing.assert_array_equal(shifts[:, 0], shifts[:, 1])
    expected = {(x, y, 0, 0) for x in range(-2, 3) for y in range(-2, 3)}
    assert set(map(tuple, shifts[:, 0])) == expected


def test_rotation_and_zoom_are_about_the_centre_and_fill_their_range():
    events = augmented(rotation=30, zoom=0.25)
    np.testing.assert_allclose(events[:, 0], EVENTS[:, 0], atol=1e-5)
    arm = (events[:, 1, 0] - 5 + 1j * (events[:, 1, 1] - 3)) / 4
    assert np.percentile(np.angle(arm, deg=True), [0, 100]) == pytest.approx([-30, 30], abs=1)
    assert np.percentile(np.abs(arm), [0, 100]) == pytest.approx([0.8, 1.25], abs=0.02)


def test_flip_and_drop():
    events = augmented(flip=True, drop=0.5)
    assert set(events[:, 1, 0]) == {1, 9}
    assert (events[:, :2, 3] == 0).mean() == pytest.approx(0.25, abs=0.05)
    assert not events[:, 2, 3].any()


def test_batches_are_padded_seeded_and_new_in_each_epoch():
    windows = tf.data.Dataset.range(1, 3).map(
        lambda count: {"events": tf.constant(EVENTS[0])[:count], "label": count}
    )

    def epochs():
        batches = event_batches(windows, 2, EventAugmentation(7, 11, zoom=0.5), seed=3)
        return np.array([events for _ in range(2) for events, _ in batches])

    first, second = epochs()
    assert first[..., 3].tolist() == [[1, 0], [1, -1]]
    assert not np.array_equal(first, second)
    np.testing.assert_array_equal(epochs(), [first, second])


@pytest.mark.parametrize(
    ("gpus", "lengths"), [([], [1, 512, 513, 700]), (["GPU"], [512, 512, 768, 768])]
)
def test_batches_have_few_lengths_where_keras_compiles_its_step(gpus, lengths, monkeypatch):
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: gpus)
    counts = [1, 512, 513, 700]
    windows = tf.data.Dataset.from_tensor_slices(counts).map(
        lambda count: {"events": tf.ones((count, 4)), "label": count}
    )
    batches = [events[0] for events, _ in event_batches(windows, 1).as_numpy_iterator()]
    assert [len(events) for events in batches] == lengths
    assert [events[:, 3].sum() for events in batches] == counts

    fixed = tf.data.Dataset.from_tensors({"events": tf.ones((5, 4)), "label": 0})
    assert event_batches(fixed, 1).element_spec[0].shape[1] == 5


def test_the_tuner_is_off_unless_the_windows_ask_for_it():
    windows = tf.data.Dataset.from_tensors({"events": tf.ones((5, 4)), "label": 0})
    assert event_batches(windows, 1).options().autotune.enabled is False
    options = tf.data.Options()
    options.autotune.enabled = True
    assert event_batches(windows.with_options(options), 1).options().autotune.enabled
