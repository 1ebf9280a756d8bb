import dataclasses
import functools

import keras
import numpy as np
import pytest

import zoo
from wf_keras import events
from zoo import checkpoints
from zoo.presets import PRESETS

EVENT_PRESETS = [name for name in PRESETS if "nmnist" in name]
load = functools.cache(zoo.load)


@pytest.mark.parametrize("name", EVENT_PRESETS)
def test_reads_saccades_that_it_never_saw(name):
    model = load(name)
    assert zoo.labels_of(model) == tuple(PRESETS[name].labels())
    batches = [zoo.preprocess(model, zoo.sample(f"digit_{digit}.bin")) for digit in range(10)]
    guesses = np.array([model.predict_on_batch(batch).argmax(-1) for batch in batches])
    assert guesses.shape == (10, 3)
    # The samples were not chosen to be easy: the 1 has a foot, and most models take it for a 2.
    least = 0.9 if name == "invariant_nmnist" else 0.7
    assert (guesses == np.arange(10)[:, None]).mean() >= least


@pytest.mark.parametrize("name", EVENT_PRESETS)
def test_the_recorded_score_holds_through_preprocess(name, real_data):
    numbered = {int(path.stem): path for path in real_data.glob("nmnist/Train/*/*.bin")}
    hits = [
        load(name).predict_on_batch(zoo.preprocess(load(name), path)[:3]).argmax(-1)
        == int(path.parent.name)
        for path in map(numbered.get, range(205, 1001, 5))
    ]
    recorded = float(PRESETS[name].score.split()[1])
    assert np.mean(hits) == pytest.approx(recorded, abs=0.01)


def test_one_motion_is_enough_for_the_invariant_model_and_three_are_not_for_the_baseline():
    rng = np.random.default_rng(0)
    seven = np.zeros((28, 28), "uint8")
    seven[6:9, 7:21] = 255
    for row in range(8, 24):
        seven[row, 22 - row // 2 : 25 - row // 2] = 255
    windows = [events.simulate_digit(seven, angle, rng).events for angle in range(0, 360, 12)]
    invariant, baseline = (
        load(name).predict_on_batch(events.to_batch(windows)).argmax(-1) == 7
        for name in ("invariant_nmnist_one_motion", "baseline_nmnist")
    )
    assert invariant.all()
    assert not baseline.all()


@pytest.mark.parametrize("builder", ["EventBaseline", "TNT", "TNTLandmark", "InvariantNet"])
def test_builders_give_pretrained_features_without_a_top(builder):
    whole, trunk = getattr(zoo, builder)(), getattr(zoo, builder)(include_top=False, pooling="avg")
    np.testing.assert_array_equal(trunk.get_layer("conv2").kernel, whole.get_layer("conv2").kernel)
    assert len(trunk.output.shape) == 2


def test_a_saved_preset_opens_whole(tmp_path):
    model, recording = load("tnt_landmark_nmnist"), zoo.sample("digit_4.bin")
    model.save(tmp_path / "digits.keras")
    assert zoo.predict(zoo.load(tmp_path / "digits.keras"), recording).scores == pytest.approx(
        zoo.predict(model, recording).scores, abs=1e-6
    )


def test_a_new_head_on_a_frozen_model_leaves_the_rest_alone():
    base = zoo.load("tnt_nmnist")
    base.trainable = False
    model = zoo.with_new_head(base, ["even", "odd"])
    assert [tuple(weight.shape) for weight in model.trainable_weights] == [(1024, 2), (2,)]


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("tnt_mnist", ValueError, "'tnt_mnist'. Did you mean 'tnt_nmnist'"),
        ("missing.keras", FileNotFoundError, "missing.keras"),
        ("half.keras", ValueError, "half.keras is not a whole"),
    ],
)
def test_load_names_what_is_wrong(source, error, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)]).save("half.keras")
    path = tmp_path / "half.keras"
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(error, match=message):
        zoo.load(source)


def test_a_bad_checksum_is_refused(tmp_path):
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, name="only")])
    path = tmp_path / "weights.safetensors"
    checkpoint = checkpoints.Checkpoint(str(path), checkpoints.save(model, path))
    assert set(checkpoint.read()) == {"only/0", "only/1"}
    with pytest.raises(ValueError, match=f"should be beef.*Received: {checkpoint.sha256}"):
        dataclasses.replace(checkpoint, sha256="beef").read()
