import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import cosine_similarity

from dse_tf.crops import Crops
from dse_tf.every_crop import EveryCrop, with_embedding
from dse_tf.networks import paper_network, slim_network
from dse_tf.recipe import FAST, PAPER
from dse_tf.sliding import slide
from dse_tf.stochastic import Stochastic
from revoca_core.nn.margin import Cosines

IMAGES = np.random.default_rng(0).normal(size=(2, 64, 64, 1)).astype(np.float32)


def plain_crops(image):
    return np.array(
        [side[y : y + 56, x : x + 56] for side in (image, image[:, ::-1]) for y in range(9) for x in range(9)]
    )


def test_the_stochastic_layer_adds_one_noise_inside_and_after_the_relu():
    x = tf.constant(np.random.default_rng(0).normal(size=(200, 100)), tf.float32)
    eta = Stochastic(2**0.5, seed=1)(x - 1000, training=True).numpy()  # the ReLU is shut, which leaves η
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = Stochastic(2**0.5, seed=1)(x, training=True)
    assert (eta.mean(), eta.var()) == pytest.approx((0, 2), abs=0.05)
    assert np.allclose(y, eta + np.maximum(x + eta, 0))
    assert np.array_equal(tape.gradient(y, x), x + eta > 0)
    assert np.array_equal(Stochastic(2**0.5)(x), np.maximum(x, 0))


def test_the_stochastic_layer_is_saved_with_its_settings(tmp_path):
    keras.Sequential([keras.Input((2,)), Stochastic(0.5, "tanh")]).save(tmp_path / "model.keras")
    model, x = keras.saving.load_model(tmp_path / "model.keras"), np.ones((1, 2))
    calm, noisy = float(model(x)[0, 0]), float(model(x, training=True)[0, 0])
    assert (model.layers[0].stddev, round(calm, 4)) == (0.5, 0.7616) and calm != noisy


def test_the_paper_network_has_the_papers_shapes():
    network = paper_network(PAPER)
    shapes = [layer.output.shape[1:] for layer in network.layers]
    assert shapes == [(52, 52, 32), (26, 26, 32), (24, 24, 64), (12, 12, 64), (9216,), *[(2000,)] * 4, (256,)]
    assert network.count_params() == 26 * 32 + 289 * 64 + 9217 * 2000 + 2001 * 2000 + 2001 * 256
    assert (PAPER.epochs, PAPER.batch_size, PAPER.crops, PAPER.distortion()) == (100, 200, 162, {})


def test_the_162_crops_are_every_window_and_its_mirror():
    assert np.array_equal(Crops(56)(IMAGES), np.concatenate([plain_crops(image) for image in IMAGES]))
    chosen = Crops(56)(IMAGES, np.int32([5, 161]))
    assert np.array_equal(chosen, [plain_crops(IMAGES[0])[5], plain_crops(IMAGES[1])[161]])


def padded_network(recipe):
    layers = [keras.layers.Conv2D(4, 3, 2, "same"), keras.layers.Flatten(), keras.layers.Dense(recipe.bits)]
    return keras.Sequential([keras.Input((56, 56, 1)), *layers])


@pytest.mark.parametrize("build", [paper_network, slim_network, padded_network])
def test_shared_convolutions_give_the_results_of_one_crop_at_a_time(build):
    keras.utils.set_random_seed(0)
    network = build((PAPER if build is paper_network else FAST).updated({"units": (32, 32)}))
    rng = np.random.default_rng(0)
    network.set_weights([w + rng.uniform(0, 0.1, w.shape) * (w.ndim == 1) for w in network.get_weights()])
    expected = [network(plain_crops(image)) for image in IMAGES]
    assert np.allclose(EveryCrop(network)(IMAGES)[..., :-1], expected, atol=1e-4)
    assert np.allclose(EveryCrop(network)(IMAGES[:1])[..., :-1], expected[:1], atol=1e-4)


@given(st.tuples(*[st.sampled_from([3, 4, 8])] * 2), st.integers(1, 3), st.integers(-1, 4), st.integers(0, 3))
def test_a_sliding_dense_layer_is_a_sum_over_its_taps(taps, step, more_rows, more_columns):
    rng, rows, columns = np.random.default_rng(0), 2 * step + more_rows, 2 * step + more_columns
    maps = rng.normal(size=(2, rows + step * taps[0], columns + step * taps[1], 3)).astype(np.float32)
    kernel = rng.normal(size=(*taps, 3, 5)).astype(np.float32)
    expected = sum(
        maps[:, y * step :, x * step :][:, :rows, :columns] @ kernel[y, x] for y, x in np.ndindex(taps)
    )
    assert np.allclose(slide(maps, kernel, step, rows, columns), expected.reshape(-1, 5), atol=1e-3)


def test_a_crops_confidence_is_its_size_times_the_fourth_power_of_its_cosine():
    keras.utils.set_random_seed(0)
    network, cosines = slim_network(FAST), Cosines(3)
    found = EveryCrop(network, cosines)(IMAGES[:1])[0, :, -1]
    embeddings = with_embedding(network)(plain_crops(IMAGES[0]))[1].numpy()
    nearest = cosine_similarity(embeddings, cosines.centres.numpy().T).max(axis=1, initial=0)
    assert found.numpy() == pytest.approx(
        nearest**4 * np.mean(embeddings**2, axis=1) ** 0.5, rel=0.01, abs=1e-12
    )
