import keras
import numpy as np
import pytest
from scipy.signal import correlate2d

from fdfnet_tf.augmentor import augmented
from fdfnet_tf.filters import lbc_filters, ordinal_filters
from fdfnet_tf.layers import LocalBinary, Ordinal
from fdfnet_tf.model import encoder, training_model
from fdfnet_tf.networks import paper_network
from fdfnet_tf.recipe import FAST, PAPER
from fdfnet_tf.task import training_task
from revoca.synthetic.knuckles import draw_knuckle
from revoca_core.data.samples import PARTS, Layout, Samples
from revoca_core.data.training_set import TrainingSet
from revoca_core.encoders.litert import LiteRtEncoder
from revoca_core.nn.conversion import convert_encoder

BORDER = np.array([[0, 1, 2, 3, 4], [11, -1, -1, -1, 5], [10, 9, 8, 7, 6]])
IMAGES = np.random.default_rng(0).normal(size=(4, 8, 10, 1)).astype(np.float32)


@pytest.mark.parametrize("gaps", [(1,), (2, 3), (4, 5, 6)])
def test_the_ordinal_filters_cell_by_cell(gaps):
    expected = [
        1 * (cell == BORDER) - 1 * ((cell + gap) % 12 == BORDER) for gap in gaps for cell in range(12)
    ]
    assert np.array_equal(ordinal_filters((3, 5), gaps)[:, :, 0].transpose(2, 0, 1), expected)


def test_a_square_ordinal_kernel_has_eight_filters_a_gap():
    kernel = ordinal_filters((3, 3), (2,))
    assert kernel.shape == (3, 3, 1, 8)
    assert kernel[..., 0, 7].tolist() == [[0, -1, 0], [1, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize("sparsity", [0.25, 0.5])
def test_lbc_filters_are_sparse_with_balanced_signs(sparsity):
    kernel = lbc_filters((3, 5, 4, 200), sparsity, seed=0)
    assert np.unique(kernel).tolist() == [-1, 0, 1]
    assert np.all(np.mean(kernel == 0, axis=(0, 1, 2)) == sparsity)
    assert abs(kernel.mean()) < 0.03


def test_a_layer_is_fixed_filters_then_relu_then_a_weighted_sum():
    layer = Ordinal((1,))
    result = layer(IMAGES)
    maps = [
        correlate2d(IMAGES[0, ..., 0], kernel, "same")
        for kernel in ordinal_filters((3, 5), (1,))[:, :, 0].transpose(2, 0, 1)
    ]
    assert np.allclose(
        result[0, ..., 0], np.tensordot(layer.mix.kernel.numpy().ravel(), np.maximum(maps, 0), 1), atol=1e-5
    )


@pytest.mark.slow
def test_training_and_saving_leave_the_fixed_filters_alone(tmp_path):
    model = keras.Sequential([keras.Input((8, 10, 1)), Ordinal((1, 2)), LocalBinary(6, normalise=True)])
    before = [(layer.fixed.kernel.numpy(), layer.mix.kernel.numpy()) for layer in model.layers]
    model.trainable = False
    model.trainable = True  # as a researcher thaws a model
    model.compile(keras.optimizers.AdamW(0.1, weight_decay=0.1), "mse")
    model.fit(IMAGES, IMAGES, verbose=0)
    for layer, (fixed, mix) in zip(model.layers, before, strict=True):
        assert np.array_equal(layer.fixed.kernel, fixed) and not np.array_equal(layer.mix.kernel, mix)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert np.allclose(loaded(IMAGES), model(IMAGES)) and len(loaded.trainable_weights) == 4


@pytest.mark.parametrize(
    ("kernels", "filters", "sizes"),
    [
        ("3x5", [12, 24, 36, 64, 128], [(3, 5)] * 5),
        ("mixed", [8, 16, 24, 64, 128], [(3, 3)] * 3 + [(3, 5)] * 2),
        ("3x3", [8, 16, 24, 64, 128], [(3, 3)] * 5),
    ],
)
def test_the_paper_network_has_the_papers_layers(kernels, filters, sizes):
    network = paper_network(PAPER.updated({"kernels": kernels}), 660)
    fixed = [layer for layer in network.layers if hasattr(layer, "fixed")]
    assert [(layer.filters, layer.size) for layer in fixed] == list(zip(filters, sizes, strict=True))
    trainable = sum(int(np.prod(weight.shape)) for weight in network.trainable_weights)
    assert trainable == sum(filters) + (12 * 24 + 1) * 1000 + 1001 * 700 + 701 * 660


@pytest.mark.parametrize("size", [(3, 5), (3, 3), (4, 2)])
def test_one_image_alone_gives_what_the_convolutions_give_in_a_batch(size):
    for layer in (Ordinal((2, 3), size), LocalBinary(20, size=size)):
        assert np.allclose([layer(image[None])[0] for image in IMAGES], layer(IMAGES), atol=1e-4)


def test_litert_gives_the_features_of_the_paper_network():
    images = np.array([draw_knuckle(0, sample)[:48, :96] for sample in range(2)])
    model = encoder(PAPER, training_model(PAPER, 5), images)
    expected = model(images[..., None]).numpy()
    found = LiteRtEncoder(convert_encoder(model), model.output_shape[-1]).encode(images)
    assert np.allclose(found, expected, atol=1e-4 * np.abs(expected).max())


def test_augmentors_45_views_follow_the_seed():
    images, numbers = np.array([draw_knuckle(0, 0)] * PAPER.views), np.arange(PAPER.views)
    one, other = (augmented(images, numbers, seed) for seed in (0, 1))
    assert one.shape == (45, *images.shape[1:]) and len(np.unique(one, axis=0)) > 35
    assert np.array_equal(one[::-2], augmented(images[::2], numbers[::-2], 0))  # whatever the batch
    assert not np.array_equal(one, other)


@pytest.mark.parametrize(("share", "least", "most"), [(0, 0, 0), (0.25, 60, 140)])
def test_the_recipes_share_of_the_views_is_flawed(share, least, most):
    pixels = np.stack([draw_knuckle(subject, 0) for subject in range(4)])
    data = TrainingSet(Samples(pixels[:, None], np.ones((4, 1), bool)), np.arange(4), [b""] * 4, Layout(), 0)
    task = training_task(FAST.updated({"flawed": share, "mirrored_classes": False}), data)
    views, labels = task.batch(np.arange(400), np.random.default_rng(0))
    assert least <= (views[..., 0] != pixels[labels]).any(axis=(1, 2)).sum() <= most
    assert labels.tolist() == [0, 1, 2, 3] * 100


@pytest.mark.parametrize("flawed", [0, 0.25])
def test_a_flawed_recipes_encoder_moves_mirrored_fingers_in_no_common_direction(flawed, small):
    recipe = FAST.updated({**small["fdfnet"], "flawed": flawed})
    images = np.stack([draw_knuckle(subject, 0)[:24, :48] for subject in range(200)])
    model = encoder(recipe, training_model(recipe, 4), images)
    usual, mirrored = (np.asarray(model(side[..., None])) for side in (images, images[:, :, ::-1]))
    assert (np.linalg.norm((mirrored - usual).mean(axis=0)) < 1e-3 * usual.std()) == bool(flawed)


@pytest.mark.parametrize(
    ("fusion", "labels"), [("sum", [0, 0, 0, 1, 1, 1]), ("separate", [0, 1, 2, 3, 4, 5])]
)
def test_parts_that_will_be_summed_are_trained_as_one_class(fusion, labels):
    recipe = PAPER.updated({"fusion": fusion, "augmentor": False})
    samples = Samples(np.zeros((2, 3, *recipe.size), np.uint8), np.ones((2, 3), bool))
    task = training_task(recipe, TrainingSet(samples, np.arange(2), [b"a", b"b"], recipe.layout(1, PARTS), 0))
    assert task.batch(np.arange(6), np.random.default_rng(0))[1].tolist() == labels
