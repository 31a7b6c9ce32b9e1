"""A user's Keras network in colour, frozen, or as the start of a training."""

import io
import json

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from PIL import Image

import revoca
from fdfnet_tf.model import encoder, frozen_encoder
from fdfnet_tf.recipe import FAST, PAPER
from fdfnet_tf.task import training_task
from revoca.api.run import opened
from revoca.synthetic.knuckles import draw_knuckle
from revoca.tf_serving import graph_images
from revoca_core.data.samples import Layout, Samples
from revoca_core.data.training_set import TrainingSet
from revoca_core.encoders.litert import LiteRtEncoder
from revoca_core.errors import InputError
from revoca_core.nn.augmentation import RandomDistortion
from revoca_core.nn.conversion import convert_encoder
from revoca_core.nn.layers import LocalContrast
from revoca_core.nn.serialisation import dump_model, load_model
from revoca_core.quality.flaws import with_random_flaw
from revoca_core.quality.gate import statistics_of
from revoca_core.quality.texture import TextureGate
from tests.revoca.tf_serving.test_export import serving

SIZE = (24, 40)
SUBJECTS = 16
BRIEFLY = {"size": SIZE, "colour": True, "epochs": 1, "min_epoch": 0, "views": 4, "batch_size": 32}


def tinted(subject, sample):
    """A knuckle with a smooth pattern of hues that is the subject's own."""
    grey = draw_knuckle(subject, sample)
    hues = np.random.default_rng(subject).integers(150, 256, (3, 4, 3), np.uint8)
    hues = np.asarray(Image.fromarray(hues).resize(grey.shape[::-1], Image.Resampling.BILINEAR))
    return (grey[..., None] * (hues / 255)).astype(np.uint8)


def resized(pictures, mode="RGB"):
    images = (
        Image.fromarray(p).convert(mode).resize(SIZE[::-1], Image.Resampling.BILINEAR) for p in pictures
    )
    return np.stack([np.atleast_3d(image) for image in images])


def hue_model(size=SIZE):
    """It sees only the differences between the channels, so it would tell nobody apart in grey."""
    steps = [layers.Rescaling(1 / 255), layers.AveragePooling2D(8), layers.Dense(3), layers.Flatten()]
    model = keras.Sequential([keras.Input((*size, 3)), *steps])
    steps[2].set_weights([np.eye(3) - 1 / 3, np.zeros(3)])
    return model


def dense_model(shape, *last):
    return keras.Sequential([keras.Input(shape), layers.Flatten(), layers.Dense(8), *last])


def unregistered_loss(truth, guess):
    return guess - truth


def vectors(run, pictures):
    with opened(run).reading() as contents:
        pipeline = opened(run).pipeline(contents)
    return pipeline.vectors(pipeline.read([{"image": picture} for picture in pictures]))[:, 0]


def write(folder, subjects):
    for subject in subjects:
        (folder / f"s{subject}").mkdir()
        for sample in range(10):
            Image.fromarray(tinted(subject, sample)).save(
                folder / f"s{subject}/{sample}.png", compress_level=1
            )
    return folder


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write(tmp_path_factory.mktemp("tinted"), range(SUBJECTS))


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    return write(tmp_path_factory.mktemp("few"), range(2))


@pytest.fixture(scope="module")
def frozen(data, tmp_path_factory):
    """Made from a file that is gone."""
    folder = tmp_path_factory.mktemp("frozen")
    hue_model().save(file := folder / "model.keras")
    run = revoca.train("fdfnet", data, folder / "run", network=file, frozen=True, calibrate=False, bits=512)
    file.unlink()
    run.calibrate()
    return run


def test_a_frozen_models_vectors_are_its_own_predictions(frozen):
    pictures = [tinted(subject, 9) for subject in range(3)]
    expected = hue_model()(resized(pictures))
    np.testing.assert_allclose(vectors(frozen, pictures), expected, atol=1e-5)
    np.testing.assert_allclose(frozen.keras_model()(resized(pictures)), expected, atol=1e-6)
    assert json.loads((frozen.path / "history.json").read_text())["losses"] == {}


def test_a_frozen_network_loses_a_large_common_part_of_its_vectors():
    pictures = resized([tinted(subject, 0) for subject in range(8)])
    network = keras.Sequential(
        [keras.Input((*SIZE, 3)), keras.layers.AveragePooling2D(8), keras.layers.Flatten()]
    )
    recipe = FAST.updated({"network": network, "frozen": True})
    unit = (raw := np.asarray(network(pictures))) / np.linalg.norm(raw, axis=1, keepdims=True)
    for centre, expected in ((True, unit - unit.mean(axis=0)), (False, raw)):
        made = encoder(recipe.updated({"centre": centre}), frozen_encoder(recipe, 8), pictures)
        stored = load_model(dump_model(made))
        np.testing.assert_allclose(
            LiteRtEncoder(convert_encoder(stored), 45).encode(pictures), expected, atol=1e-4
        )


def test_a_frozen_run_decides_by_thresholds_from_its_subjects(frozen):
    calibration = frozen.calibrate()
    assert (calibration.source, calibration.people) == ("enrolled subjects", SUBJECTS)
    assert frozen.verify("s1", tinted(1, 9)) and not frozen.verify("s2", tinted(1, 9))
    frozen.enroll("new", [tinted(50, sample) for sample in range(3)])
    assert frozen.identify(tinted(50, 9)).subject == "new"
    frozen.revoke("new")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (lambda: {"network": hue_model(), "size": SIZE}, r"takes \(None, 24, 40, 3\).*colour"),
        (
            lambda: {"network": lambda *_: dense_model((48, 96, 1)), "colour": True},
            r"get \(None, 48, 96, 3\)",
        ),
        (
            lambda: {"network": hue_model(), "frozen": True, "size": (32, 32)},
            r"get \(None, 32, 32, 3\).*size",
        ),
        (lambda: {"network": dense_model((*SIZE, 1), layers.Reshape((2, 4))), "frozen": True}, "one vector"),
        (lambda: {"network": "nowhere.keras", "frozen": True}, "nowhere.keras: no such file"),
        (lambda: {"frozen": True}, "frozen must be false unless the network is your own"),
        (lambda: {"colour": True}, "colour must be false unless the network is your own"),
    ],
)
def test_a_network_that_does_not_fit_is_refused_and_leaves_no_folder(fields, message, few, tmp_path):
    with pytest.raises(InputError, match=message):
        revoca.train("fdfnet", few, tmp_path / "run", repeatable=True, **fields())
    assert not (tmp_path / "run").exists()


def test_a_file_that_holds_no_model_is_refused(tmp_path):
    (file := tmp_path / "model.keras").write_text("weights")
    with pytest.raises(InputError, match="Keras cannot open it"):
        FAST.updated({"network": str(file), "frozen": True})


def test_a_pretrained_model_gets_raw_pixels_unless_a_preparation_is_named():
    assert FAST.updated({"network": "model.keras"}).as_json()["prepare"] == "raw"
    named = FAST.updated({"network": "model.keras", "prepare": "local_contrast"})
    assert named.updated({"epochs": 1}).prepare == FAST.prepare


def test_each_channel_is_prepared_moved_and_spoilt_as_a_grey_image_is():
    images = resized([tinted(subject, 0) for subject in range(2)])

    def views(pixels):
        distortion = RandomDistortion(5, 0.1, (0.1, 0.1), 2, 0.5, seed=1)
        return np.asarray(distortion(LocalContrast(1, 4, 8)(pixels), training=True))

    np.testing.assert_allclose(views(images)[..., 2:], views(images[..., 2:]), atol=1e-5)
    grey, rng = resized([tinted(0, 0)], "L")[0].repeat(3, axis=2), np.random.default_rng(0)
    spoilt = np.stack([with_random_flaw(grey, rng) for _ in range(60)])
    assert np.all(spoilt == spoilt[..., :1]) and np.all(np.any(spoilt != grey, axis=(1, 2, 3))[:5])


def test_augmentor_keeps_the_order_of_the_channels():
    pixels = np.full((2, 1, *SIZE, 3), (200, 100, 50), np.uint8)
    data = TrainingSet(Samples(pixels, np.ones((2, 1), bool)), np.arange(2), [b"", b""], Layout(), 0)
    recipe = PAPER.updated({"network": "mine:build", "colour": True, "size": SIZE})
    views, _ = training_task(recipe, data).batch(np.arange(8), np.random.default_rng(0))
    means = views.mean(axis=(1, 2))
    np.testing.assert_allclose(means / means[:, 2:], [[4, 2, 1]] * 8, rtol=0.05)


def test_the_texture_test_and_the_gate_judge_the_grey_version():
    images, owners = resized([tinted(subject, 0) for subject in range(10)]), np.arange(10)
    greys = np.stack([Image.fromarray(image).convert("L") for image in images])
    colour, grey = (Samples(pixels[:, None], np.ones((10, 1), bool)) for pixels in (images, greys))
    np.testing.assert_array_equal(statistics_of(colour, 1), statistics_of(grey, 1))
    texture = TextureGate.fit(colour, owners)
    np.testing.assert_array_equal(texture.centre, TextureGate.fit(grey, owners).centre)
    colour.pixels[0] = (200, 100, 50)
    assert texture.accepts(colour).tolist() == [False] + [True] * 9


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_the_exported_graph_reads_colour_as_pillow_does(mode):
    image = Image.fromarray(tinted(0, 0)).convert(mode)
    image.save(file := io.BytesIO(), "PNG")
    for pixels in (graph_images.decode(tf.constant(file.getvalue())), tf.constant(np.atleast_3d(image))):
        gaps = graph_images.colour_at(pixels[None], SIZE) - resized([np.asarray(image)])
        assert np.abs(gaps).max() <= 1


def assert_served_alike(run, subject, pictures, folder):
    with serving(run.export(folder)) as url:
        served = revoca.load(run.path, server=url).verify_each(subject, pictures)
    local = run.verify_each(subject, pictures)
    assert {decision.accepted for decision in local} == {True, False}
    assert [decision.accepted for decision in served] == [decision.accepted for decision in local]
    assert [one.score for one in served] == pytest.approx([one.score for one in local], abs=0.004)


@pytest.mark.slow
def test_a_frozen_run_is_evaluated_audited_and_served(frozen, tmp_path):
    revoca.evaluate(frozen, out=tmp_path)
    assert (tmp_path / "report.html").exists() and frozen.audit(out=tmp_path)
    assert_served_alike(frozen, "s1", [tinted(subject, 9) for subject in range(3)], tmp_path / "models")


@pytest.mark.slow
def test_a_command_takes_a_file_and_strangers(few, data, tmp_path, command):
    hue_model().save(file := tmp_path / "model.keras")
    flags = ("--data", few, "--out", tmp_path / "run", "--strangers", data, "--set=frozen=true")
    assert command("train", "fdfnet", *flags, f"--set=network={file}")[0] == 0
    assert command("verify", tmp_path / "run", "s1", few / "s1" / "9.png")[0] == 0
    assert revoca.load(tmp_path / "run").calibrate().source == "strangers"


@pytest.mark.slow
def test_an_encoder_that_revoca_trained_serves_another_run_frozen(fdfnet, knuckles, tmp_path):
    fdfnet.keras_model().save(file := tmp_path / "encoder.keras")
    run = revoca.train("fdfnet", knuckles, tmp_path / "run", recipe="paper", network=file, frozen=True)
    pictures = [draw_knuckle(subject, 1) for subject in range(3)]
    np.testing.assert_allclose(vectors(run, pictures), vectors(fdfnet, pictures), atol=1e-3)
    assert "softmax" not in revoca.evaluate(run).metrics["conditions"]


@pytest.mark.slow
def test_a_colour_network_trains_and_is_served(data, tmp_path):
    def network(recipe, classes):
        return keras.Sequential([keras.Input((*recipe.size, 3)), layers.Flatten(), layers.Dense(32)])

    run = revoca.train("fdfnet", data, tmp_path / "run", network=network, **BRIEFLY, calibrate=False)
    (tmp_path / "others").mkdir()
    run.calibrate(0.01, strangers=write(tmp_path / "others", range(100, 110)))
    pictures = [tinted(subject, 0) for subject in range(3)]
    np.testing.assert_allclose(vectors(run, pictures), run.keras_model()(resized(pictures)), atol=1e-3)
    assert_served_alike(run, "s1", pictures, tmp_path / "models")


@pytest.mark.slow
@pytest.mark.parametrize(("as_file", "lost"), [(False, "does not keep"), (True, "no such file")])
def test_fine_tuning_starts_from_a_copy_of_the_model(as_file, lost, data, tmp_path):
    model = hue_model()
    model.save(file := tmp_path / "model.keras")
    model.compile("adam", unregistered_loss)
    name, before = model.name, model.get_weights()[0]
    fields = {**BRIEFLY, "network": file if as_file else model, "calibrate": False, "shots": 9}
    run = revoca.train("fdfnet", data, tmp_path / "run", **fields)
    assert model.name == name and np.array_equal(model.get_weights()[0], before)
    assert 0 < np.abs(run.keras_model().get_layer("network").get_weights()[0] - before).max() < 0.1
    file.unlink()
    with pytest.MonkeyPatch.context() as patch, pytest.raises(InputError, match=f"{lost}.*strangers"):
        patch.setattr("revoca_core.metrics.thresholds.FEWEST_PEOPLE", 4)
        run.calibrate(0.01)


@pytest.mark.slow
def test_hands_are_cut_in_colour(hands, detector, tmp_path):
    fields = {"network": hue_model(), "frozen": True, "repeatable": True}
    run = opened(revoca.train("fdfnet", hands, tmp_path / "run", detector=detector.path, **fields))
    with run.reading() as contents:
        finder = run.pipeline(contents).finder
    photo = {"image": hands / "hand-0" / "1.jpg"}
    in_grey = type(finder)(finder.layout, SIZE, finder.detector, finder.stored_detector).find(photo)
    for colour, grey in zip(finder.find(photo), in_grey, strict=True):
        assert colour.shape == (*SIZE, 3) and np.ptp(colour.mean(axis=(0, 1))) > 10
        assert np.abs(np.asarray(Image.fromarray(colour).convert("L"), int) - grey).max() <= 2
