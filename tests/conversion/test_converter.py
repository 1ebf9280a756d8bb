import functools

import keras
import numpy as np
import pytest
from keras import layers as L
from keras import ops

import wf_keras.layers
import zoo
from wf_keras.conversion import to_world

pytestmark = pytest.mark.usefixtures("without_xla")

SHAPE = (6, 8, 8, 2)


def functional(body, shape=SHAPE):
    clip = keras.Input(shape)
    return keras.Model(clip, body(clip))


def randomized(model):
    random = np.random.default_rng(0)
    for weight in model.weights:
        values = random.normal(0, 0.3, weight.shape)
        weight.assign(np.abs(values) + 0.5 if "variance" in weight.name else values)
    return model


def noise(shape=SHAPE, batch=2, seed=1):
    return np.random.default_rng(seed).normal(size=(batch, *shape)).astype("float32")


def still(frames):
    identity = np.tile(np.eye(3, dtype="float32"), (*frames.shape[:2], 1, 1))
    return {"frames": frames, "transforms": identity}


def shaken(frames):
    inputs = still(frames)
    inputs["transforms"][..., :2, :] += noise((frames.shape[1], 2, 3), len(frames), 2) / 10
    return inputs


def assert_same(outputs, expected, tolerance=1e-4):
    keras.tree.assert_same_structure(outputs, expected)
    for output, reference in zip(*map(keras.tree.flatten, (outputs, expected)), strict=True):
        np.testing.assert_allclose(output, reference, atol=tolerance, rtol=tolerance)


def residual(x, filters=3):
    """Keras's "same" puts the two branches in different frames: the odd ones, and the even."""
    y = L.BatchNormalization()(L.Conv3D(filters, 3, 2, "same", use_bias=False)(x))
    return L.ReLU()(L.Add()([y, L.Conv3D(filters, 1, 2)(x)]))


def squeeze_excite(x):
    gate = L.Dense(x.shape[-1], "sigmoid")(L.GlobalAveragePooling3D()(x))
    x = L.Multiply()([x, L.Reshape((1, 1, 1, -1))(gate)])
    return x * ops.sigmoid(L.Conv3D(x.shape[-1], (3, 1, 1), 1, "same")(ops.mean(x, (2, 3), True)))


def image_network():
    image = keras.Input((None, None, 2))
    x = L.Conv2D(2, 3, 2)(L.ZeroPadding2D(((0, 1), (0, 1)))(image))
    return keras.Model(image, x + L.MaxPooling2D()(image))


@functools.cache
def everything():
    clip, facts = keras.Input(SHAPE, name="clip"), keras.Input((3,), name="facts")
    stem = keras.Sequential([L.ZeroPadding3D(1), L.Conv3D(2, 3, name="conv"), L.Dropout(0.5)])
    block = functional(lambda x: squeeze_excite(L.Conv3D(2, 3, padding="same", name="conv")(x) + x))
    x = block(block(stem(L.Normalization(mean=1, variance=2, axis=None)(clip))))
    low = L.UpSampling3D()(residual(x))
    images = L.UpSampling3D((1, 2, 2))(L.TimeDistributed(image_network())(x))
    maps = L.Cropping3D(((1, 0), (0, 2), (1, 1)), name="maps")(L.Concatenate()([low, x, images]))
    vector = L.Flatten()(L.AveragePooling3D(2, padding="same")(maps[:, ::2, :, :, :3]))
    scores = L.Dense(2, name="scores")(L.Concatenate()([vector, facts]))
    model = randomized(keras.Model([clip, facts], {"maps": maps, "scores": scores}))
    return model, to_world(model)


def batch_of(motion):
    clip = motion(noise())
    return {"clip": clip["frames"], "clip_transforms": clip["transforms"], "facts": noise((3,))}


def test_identity_transforms_give_the_same_outputs_and_others_do_not():
    model, world = everything()
    expected = model([noise(), noise((3,))])
    assert_same(world(batch_of(still)), expected)
    assert np.abs(world(batch_of(shaken))["maps"] - expected["maps"]).max() > 0.1
    added = sum(w.numpy().size for w in world.weights if w.name == "missing_kernel")
    assert world.count_params() == model.count_params() + added


def test_saves_reloads_and_trains_without_touching_the_original(tmp_path):
    model, world = everything()
    world.save(tmp_path / "world.keras")
    loaded, batch = keras.saving.load_model(tmp_path / "world.keras"), batch_of(shaken)
    assert_same(loaded(batch), world(batch))
    assert not {id(w) for w in world.variables} & {id(w) for w in model.variables}
    loaded.compile(keras.optimizers.Adam(1e-3), {"scores": "mse"})
    before = loaded.get_layer("conv").kernel.numpy()
    losses = [loaded.train_on_batch(batch, {"scores": np.ones((2, 2))}) for _ in range(2)]
    assert np.isfinite(losses).all()
    assert np.abs(loaded.get_layer("conv").kernel - before).min() > 0


PANNED = {
    "residual": residual,
    "causal": lambda x: x + L.Conv3D(2, 3)(L.ZeroPadding3D(((2, 0), (1, 1), (1, 1)))(x)),
    "skip": lambda x: L.Concatenate()([x, L.UpSampling3D()(L.MaxPooling3D()(x))]),
    "difference": lambda x: x[:, 1:] - x[:, :-1],
    "background": lambda x: x * L.AveragePooling3D((6, 1, 1))(x),
    "joined": lambda x: L.Conv3D(2, (2, 1, 1))(L.Concatenate(1)([x[:, 3:], x[:, :2]])),
    "images": lambda x: L.Conv3D(2, 3, padding="same")(L.TimeDistributed(image_network())(x)),
}


@pytest.mark.parametrize("name", PANNED)
def test_a_panning_camera_gives_what_a_fixed_one_does(name):
    """The original sees the whole scene. Each World output is the part its transform points to."""
    model = randomized(
        functional(PANNED[name], (6 if name == "background" else None, None, None, 2))
    )
    scene, side = noise((6, 32, 32, 2), 1), 24
    corners = np.array([[0, 4], [2, 0], [4, 2], [0, 0], [4, 4], [2, 2]])
    frames = np.stack([scene[:, t, y:, x:][:, :side, :side] for t, (x, y) in enumerate(corners)], 1)
    inputs = still(frames)
    inputs["transforms"][0, :, :2] *= side / 32
    inputs["transforms"][0, :, :2, 2] = (2 * corners + side) / 32 - 1
    world = to_world(model, return_transforms=True)
    features, transforms = (np.array(x)[0] for x in world(inputs))
    whole, whole_transforms = np.array(model(scene))[0], np.array(world(still(scene))[1])[0]

    cells, margin = features.shape[1], features.shape[1] // 3
    for t, matrix in enumerate(np.linalg.solve(whole_transforms, transforms)):
        corner = ((matrix @ [-1, -1, 1])[:2] + 1) * whole.shape[1] / 2
        x, y = np.rint(corner).astype(int)
        np.testing.assert_allclose(corner, (x, y), atol=1e-3)
        inner = np.s_[margin:-margin, margin:-margin]
        expected = whole[t, y : y + cells, x : x + cells][inner]
        np.testing.assert_allclose(features[t][inner], expected, atol=1e-4)


def mean_of(kind, *args, **kwargs):
    """A convolution that averages each channel, so that a ramp gives its window's centre."""
    layer = kind(2, *args, use_bias=False, **kwargs)
    layer.build((None,) * (len(layer.kernel_size) + 1) + (2,))
    count = 1 if "Transpose" in kind.__name__ else np.prod(layer.kernel_size)
    layer.kernel.assign(np.broadcast_to(np.eye(2) / count, layer.kernel.shape))
    return layer


@pytest.mark.parametrize(
    "layers",
    [
        lambda: [L.ZeroPadding3D((1, 2, 1)), mean_of(L.Conv3D, (1, 4, 3), 2, "same")],
        lambda: [L.Cropping3D(((1, 0), (3, 0), (1, 4))), L.AveragePooling3D((1, 3, 2))],
        lambda: [L.UpSampling3D((2, 2, 3)), L.Cropping3D((1, 2, 3)), L.AveragePooling3D((1, 2, 3))],
        lambda: [mean_of(L.Conv3DTranspose, 2, 2), L.AveragePooling3D((1, 4, 2))],
        lambda: [
            L.TimeDistributed(
                keras.Sequential(
                    [
                        L.UpSampling2D(interpolation="bilinear"),
                        L.Cropping2D(((5, 0), (0, 3))),
                        mean_of(L.Conv2D, 3, 2, "same"),
                        L.Resizing(9, 11),
                        mean_of(L.Conv2D, 2, dilation_rate=(2, 1)),
                    ]
                )
            )
        ],
    ],
)
def test_transforms_are_exact_for_each_grid(layers):
    """Each pixel holds its own place in the world, and so must each cell of the output."""

    def places(transforms, height, width):
        y, x = np.meshgrid(
            *((2 * np.arange(n) + 1) / n - 1 for n in (height, width)), indexing="ij"
        )
        return np.einsum("btij,hwj->bthwi", transforms, np.dstack([x, y, x * 0 + 1]))[..., :2]

    motion = shaken(noise((4, 1, 1, 1)))["transforms"]
    model = keras.Sequential([keras.Input((4, 18, 20, 2)), *layers()])
    world = to_world(model, return_transforms=True)
    features, transforms = world({"frames": places(motion, 18, 20), "transforms": motion})
    inner = np.s_[:, 1:, 2:-2, 2:-2]
    expected = places(np.array(transforms), *features.shape[2:4])
    np.testing.assert_allclose(np.array(features)[inner], expected[inner], atol=1e-4)


def test_two_streams_share_a_frozen_image_network():
    network = image_network()
    network.trainable = False
    clips = {name: keras.Input(SHAPE, name=name) for name in ("rgb", "flow")}
    merged = L.Average()([L.TimeDistributed(network)(clip) for clip in clips.values()])
    model = keras.Model(clips, L.LSTM(2)(L.TimeDistributed(L.Flatten())(merged)))
    world, identity = to_world(model), still(noise())["transforms"]
    batch = {"rgb": noise(), "flow": noise(seed=5)}
    assert_same(world(batch | {f"{name}_transforms": identity for name in batch}), model(batch))
    assert len(world.weights) == len(model.weights)
    assert len(world.trainable_weights) == len(model.trainable_weights) == 3


def test_a_nested_model_may_take_its_inputs_by_name():
    first, second = keras.Input(SHAPE, name="z"), keras.Input(SHAPE, name="a")
    inner = keras.Model([first, second], first - 2 * second)
    model = functional(lambda x: inner({"a": x * x, "z": x}))
    assert_same(to_world(model)(still(noise())), noise() - 2 * noise() ** 2)


def test_a_nested_model_keeps_the_mode_in_which_it_was_called():
    inner = functional(lambda x: L.Dropout(0.5)(L.BatchNormalization()(L.Conv3D(2, 1)(x))))
    model = randomized(functional(lambda x: inner(x, training=False)))
    assert_same(to_world(model)(still(noise()), training=True), model(noise()))
    free = to_world(functional(inner))(still(noise()), training=True)
    assert np.mean(free == 0) > 0.4


def test_branches_in_the_same_frames_are_not_resampled():
    model = functional(lambda x: L.Conv3D(2, 3, 2)(L.ZeroPadding3D()(x)) + L.Conv3D(2, 1, 2)(x))
    assert not [layer for layer in to_world(model).layers if "alignment" in layer.name]


def test_mixed_precision_leaves_the_transforms_whole():
    def body(x):
        x = L.ZeroPadding3D(dtype="mixed_float16")(x)
        return L.Add(dtype="mixed_float16")(
            [L.Conv3D(2, size, 2, "same", dtype="mixed_float16")(x) for size in (3, 1)]
        )

    model = functional(body)
    features, transforms = to_world(model, return_transforms=True)(still(noise()))
    assert (features.dtype, transforms.dtype) == ("float16", "float32")
    assert_same(features, model(noise()), 0.02)


def test_a_classifier_with_settings_predicts_from_a_file():
    model = keras.Sequential(
        [
            keras.Input((4, 16, 16, 3)),
            wf_keras.layers.ClipSettings(4, 16, 16, frame_rate=10, gaze="none"),
            L.Rescaling(1 / 255),
            L.Conv3D(2, (3, 16, 16)),
            L.Softmax(axis=1),
            L.GlobalMaxPooling3D(),
            L.Dense(2, "softmax"),
            wf_keras.layers.Labels(["push", "pull"]),
        ]
    )
    world, path = to_world(model), zoo.sample("push.mp4")
    expected = model(zoo.preprocess(world, path)["frames"])
    prediction = zoo.predict(world, path)
    assert prediction.label == ["push", "pull"][np.argmax(np.mean(expected, 0))]
    assert prediction.probability == pytest.approx(np.mean(expected, 0).max(), abs=1e-4)


def test_features_can_be_taken_from_a_layer_without_weights():
    def body(x):
        x = L.Activation(lambda x: x * x)(L.Conv3D(2, 3)(x))
        return L.Dense(2, lambda x: 2 * x)(L.GlobalAveragePooling3D(name="pooled")(x))

    model = functional(body)
    world = to_world(model)
    ours, theirs = (keras.Model(m.input, m.get_layer("pooled").output) for m in (world, model))
    assert_same(ours(still(noise())), theirs(noise()))
    assert_same(world(still(noise())), model(noise()))


@pytest.mark.parametrize("to_image", [L.Reshape((6, 6, 2)), lambda x: ops.squeeze(x, 1)])
def test_a_clip_of_one_frame_may_go_on_as_an_image(to_image):
    model = functional(lambda x: L.Conv2D(2, 3)(to_image(L.Conv3D(2, (6, 3, 3))(x))))
    assert_same(to_world(model)(still(noise())), model(noise()))


class Smooth(L.Layer):
    def build(self, shape):
        self.share = self.add_weight((), "ones")

    def call(self, x):
        return x[:, 1:] + self.share * x[:, :-1]


class MyConv(L.Conv3D):
    pass


def test_layers_of_your_own_can_be_vouched_for_or_wrapped():
    def body(x):
        x = Smooth()(L.Lambda(lambda x: x * x, name="square")(x))
        x = L.Lambda(lambda x: x[:, 1:] - x[:, :-1], name="change")(x)
        x = L.ConvLSTM2D(2, 3, padding="same", return_sequences=True)(x) + x
        return L.ConvLSTM2D(2, 3)(x)

    model = randomized(functional(body))
    pair = {"size": (2, 1, 1), "padding": "valid"}
    wrap = {Smooth: pair, "change": pair, L.ConvLSTM2D: {}}
    world = to_world(model, framewise=["square"], wrap=wrap)
    assert_same(world(still(noise())), model(noise()))
    assert sum(isinstance(x, wf_keras.layers.WorldWrapper) for x in world.layers) == 4


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (L.Lambda(lambda x: x, name="odd"), r"layer 'odd' \(Lambda\).*`framewise`"),
        (L.ConvLSTM2D(1, 1, name="odd"), "'odd'.*`wrap`"),
        (MyConv(1, 1, name="odd"), r"'odd' \(MyConv\)"),
        (keras.Sequential([Smooth(name="odd")], name="block"), "'odd' .* in 'block'"),
        (L.TimeDistributed(L.RandomFlip(name="odd"), name="each"), "'each'.*holds layer 'odd'"),
        (L.Conv3D(1, 1, data_format="channels_first", name="odd"), "'odd'.*channels_last"),
        (L.Conv3DTranspose(1, 3, name="odd"), "'odd'.*strides equal"),
        (L.Permute((2, 1, 3, 4), name="odd"), "'odd'"),
        (L.Reshape((3, 16, 8, 2), name="odd"), "'odd'"),
        (L.Softmax(1, name="odd"), "'odd'.*axis=1"),
        (lambda x: L.Concatenate(2, name="odd")([x, x]), "'odd'.*axis=2"),
        (lambda x: ops.mean(x, 1), r"operation 'mean.*' \(Mean\).*3D pooling"),
        (lambda x: ops.flip(x, 2), r"\(Flip\)"),
        (lambda x: x[:, :, 1:], "Cropping3D"),
        (lambda x: L.Conv3D(1, 3, name="odd")(L.Reshape(SHAPE)(L.Flatten()(x))), "'odd'.*was lost"),
    ],
)
def test_a_layer_that_cannot_be_converted_is_named(body, message):
    with pytest.raises(ValueError, match=f"Cannot convert .*{message}"):
        to_world(functional(body))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (type("Mine", (keras.Model,), {})(), "functional or `Sequential`"),
        (keras.Sequential([L.Conv3D(1, 1)]), "keras.Input"),
        (keras.Sequential([keras.Input((4,)), L.Dense(1)]), "takes no clip"),
    ],
)
def test_a_model_that_cannot_be_read_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        to_world(model)
