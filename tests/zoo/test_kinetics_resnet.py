import functools
import json
from pathlib import Path

import keras
import numpy as np
import pytest

import zoo
from tests.zoo.random_kinetics import NETWORKS, RECORD, clip, state
from tests.zoo.torch_writer import write_checkpoint
from wf_keras.layers.metadata import settings_of
from zoo import checkpoints, presets, pytorchvideo_weights

pytestmark = pytest.mark.usefixtures("without_xla")

RECORDED = np.load(RECORD)
PRESETS = {"i3d_r50": "i3d_resnet50_kinetics", "slow_r50": "slow_resnet50_kinetics"}


@functools.cache
def tensors_of(network):
    return state(json.loads(str(RECORDED[f"{network}_shapes"])))


@functools.cache
def preset_of(network):
    """The preset, with random weights in place of its download."""

    def read(checkpoint):
        assert checkpoint.url.endswith(f"/{network[:-4].upper()}_8x8_R50.pyth")
        return tensors_of(network)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checkpoints.TorchCheckpoint, "read", read)
        return zoo.load(PRESETS[network])


@pytest.mark.parametrize("network", NETWORKS)
def test_gives_pytorchvideos_logits(network):
    model, frames = preset_of(network), clip()
    top = model.get_layer("predictions")
    trunk = keras.Model(model.input, [top.input, model.get_layer("stage4").output])
    pooled, maps = trunk.predict_on_batch(
        {"frames": frames, "transforms": np.tile(np.eye(3), (*frames.shape[:2], 1, 1))}
    )
    kernel, bias = top.get_weights()
    expected = RECORDED[network]
    assert expected.std() > 1
    np.testing.assert_allclose((pooled @ kernel + bias)[0], expected, atol=1e-3, rtol=0)
    plain_mean = maps.mean((1, 2, 3))
    assert np.abs(plain_mean @ kernel + bias - expected).max() > 1e-2


@pytest.mark.parametrize("network", NETWORKS)
def test_a_preset_carries_its_labels_and_clip_and_takes_a_new_head(network):
    model = preset_of(network)
    labels = zoo.labels_of(model)
    # From the list of validation videos that the publisher gives with its non-local networks.
    known = {0: "abseiling", 3: "applauding", 306: "skateboarding", 307: "ski jumping"}
    known |= {309: "skiing crosscountry", 399: "zumba"}
    assert {number: labels[number] for number in known} == known
    assert list(labels) == sorted(presets.PRESETS[PRESETS[network]].labels())
    tuned = zoo.with_new_head(model, ["sit", "stand"])
    settings = settings_of(tuned)
    assert (settings.length, settings.frame_rate, settings.height) == (8, 3.75, 224)
    assert tuned.output.shape == (None, 2)


def test_a_local_file_loads_into_the_papers_strides_and_pools(tmp_path):
    tensors = {key: value.astype("float16") for key, value in tensors_of("i3d_r50").items()}
    content = {"model_state": tensors, "epoch": 196, "cfg": "TRAIN: {}"}
    write_checkpoint(tmp_path / "i3d.pyth", content)
    model = zoo.I3DResNet50(
        False,
        tmp_path / "i3d.pyth",
        (64, 224, 224, 3),
        stem_stride=2,
        temporal_pools=((3, 2), (3, 2), None, None),
    )
    assert model.outputs[0].shape == (None, 8, 7, 7, 2048)
    for name in ("stem_conv", "stage4_block2_conv1"):
        ours, expected = (each.get_layer(name).kernel for each in (model, preset_of("i3d_r50")))
        np.testing.assert_allclose(ours, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: tensors_of("i3d_r50"), r"conv.weight with shape \(64, 3, 1, 7, 7\).*3, 5, 7, 7"),
        (lambda t: {"fc.weight": np.ones(2)}, "x.pyth is not one of PyTorchVideo's ResNets"),
        (lambda t: {k: v for k, v in t.items() if "proj.bias" not in k}, "bias.*no such tensor"),
        (
            lambda t: {**t, "blocks.3.res_blocks.6.x": np.ones(2)},
            "no use for blocks.3.res_blocks.6",
        ),
    ],
)
def test_weights_of_another_network_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        pytorchvideo_weights.assign(preset_of("slow_r50"), change(tensors_of("slow_r50")), "x.pyth")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": "imagenet"}, "'kinetics', None or the path.*'imagenet'"),
        ({"weights": Path("absent.pyth")}, "absent.pyth"),
        ({"classes": 5}, "400 classes.*classes=5"),
    ],
)
def test_wrong_arguments_are_named_before_any_download(arguments, message, monkeypatch):
    monkeypatch.delattr(checkpoints.TorchCheckpoint, "read")
    with pytest.raises(ValueError, match=message):
        zoo.I3DResNet50(**arguments)
