import json

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import revoca
from revoca.synthetic.hands import draw_hand
from revoca_core.data.samples import PARTS
from revoca_core.errors import RevocaError
from revoca_core.finders.boxes import Boxes
from revoca_core.nn.serialisation import dump_model, load_model
from roi_detector.drawing import draw_boxes
from roi_detector.fingers import group_fingers
from roi_detector.network.backbone import FusedNormalization
from roi_detector.network.head import pool_regions
from roi_detector.network.losses import proposal_loss, region_loss
from roi_detector.precision import score_class
from roi_detector.recipe import DetectorRecipe
from roi_detector.training.examples import Batches, Example
from roi_detector.training.self_labelling import applies, with_nails
from roi_detector.yolo.sets import write_yolo

SMALL = DetectorRecipe(
    size=192,
    window=128,
    widths=(16, 32, 32, 32),
    anchors=(16.0,),
    pool=3,
    hidden=64,
    proposals=12,
    zoom=1.1,
    stretch=1.1,
    recolour=0,
    lighting=0.1,
    learning_rate=0.01,
    epochs=200,
    self_labelling=0.4,
)


def only(boxes, classes):
    return boxes.take([row for row, label in enumerate(boxes.labels) if label in classes])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """One of its sets labels only knuckles, and the other only nails. Each holds out a hand."""
    sets = []
    for first, classes in ((0, PARTS[:2]), (20, PARTS[2:])):
        hands = (draw_hand(subject, 0) for subject in range(first, first + 11))
        *items, last = [("hand", Image.fromarray(pixels), only(boxes, classes)) for pixels, boxes in hands]
        sets.append(path := write_yolo(tmp_path_factory.mktemp("set"), classes, items))
        write_yolo(path.parent / "held", classes, [last])
        path.write_text(f"{path.read_text()}test: held/images/train\n")
    return revoca.train("roi", sets, tmp_path_factory.mktemp("trained") / "run", **SMALL.as_json())


@pytest.fixture(scope="module")
def trained(run):
    return run.keras_model()


@pytest.mark.plots
def test_a_run_labels_nails_first_and_is_evaluated_on_its_own_held_out_photos(run):
    assert list(json.loads((run.path / "history.json").read_text())["losses"]) == ["labeller", "detector"]
    classes = revoca.evaluate(run).metrics["classes"]
    assert {name: row["boxes"] for name, row in classes.items()} == {"major": 4, "minor": 4, "nail": 4}


@pytest.fixture(scope="module")
def unseen():
    """New hands, on a canvas that is neither square nor the size that was trained on."""
    hands = (draw_hand(subject, 1) for subject in range(50, 56))
    return [(Image.fromarray(pixels[:320]).resize((768, 640)), boxes.scaled(2, 2)) for pixels, boxes in hands]


@pytest.mark.parametrize("part", PARTS)
def test_partly_labelled_sets_teach_one_detector(trained, unseen, part):
    pairs = [(trained.detector().detect(image).named(part), truth.named(part)) for image, truth in unseen]
    assert score_class(pairs, 0).ap50 > 0.85


def test_proposals_cover_the_parts(trained, unseen):
    image, truth = unseen[0]
    assert score_class([(trained.first_stage().detect(image), truth)], 0).accuracy50 > 0.9


def test_litert_detects_as_the_keras_model_does_at_changing_shapes(trained, run, unseen):
    light, reloaded = run.detector, load_model(dump_model(trained))
    assert (light.classes, reloaded.classes, reloaded.recipe) == (PARTS, PARTS, SMALL)
    wide = unseen[0][0]
    for image in (wide, wide.transpose(Image.Transpose.ROTATE_90), wide.resize((700, 700)), wide):
        expected = trained.detector().detect(image)
        for found in (light.detect(image), reloaded.detector().detect(image)):
            assert len(found) > 8 and found.labels == expected.labels
            np.testing.assert_allclose(found.boxes, expected.boxes, atol=0.1)
            np.testing.assert_allclose(found.scores, expected.scores, atol=1e-3)


@pytest.mark.parametrize("size", [(1, 1), (900, 3), (300, 200)])
def test_a_blank_image_of_any_shape_has_no_fingers(run, size):
    assert group_fingers(run.detect(Image.new("RGB", size, (60, 80, 110)))) == []


def test_the_models_nails_replace_rough_ones(trained):
    pixels, truth = draw_hand(60, 0)
    knuckles = Example(pixels, only(truth, PARTS[:2]), frozenset(PARTS[:2]))
    nails = Example(pixels, truth.named("nail"), frozenset(["nail"]))
    assert applies([knuckles, nails]) and not applies([knuckles]) and not applies([nails])
    rough, _ = with_nails([knuckles, nails], SMALL, None)
    labelled, untouched = with_nails([knuckles, nails], SMALL, trained.detector())
    assert untouched is nails and labelled.known == rough.known == set(PARTS)
    errors = [abs(each.boxes.named("nail").boxes - nails.boxes.boxes).mean() for each in (labelled, rough)]
    assert errors[0] < errors[1] < 10


@pytest.mark.parametrize("loss", [proposal_loss, region_loss])
def test_an_unlabelled_class_is_not_background(loss):
    regions = tf.constant([[0.0, 0, 16, 16], [40, 40, 56, 56]])
    truth = {
        "boxes": regions[None, :1],
        "labels": tf.constant([[[1.0, 0, 0]]]),
        "known": tf.constant([[1.0, 1, 0]]),
    }
    logits = tf.Variable(tf.zeros((1, 2, 3)))
    with tf.GradientTape() as tape:
        value = loss(regions if loss is proposal_loss else regions[None], logits, tf.zeros((1, 2, 4)), truth)
    np.testing.assert_array_equal(-np.sign(tape.gradient(value, logits)[0]), [[1, -1, 0], [-1, -1, 0]])


def test_fused_normalization_trains_as_keras_does():
    rng = np.random.default_rng(0)
    inputs, weights = tf.constant(rng.normal(2, 3, (2, 4, 16, 16, 3)), tf.float32)
    results = []
    for layer in (FusedNormalization(momentum=0.9), keras.layers.BatchNormalization(momentum=0.9)):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = layer(inputs, training=True)
            loss = tf.reduce_sum(outputs * weights)
        gradients = tape.gradient(loss, [inputs, *(variable.value for variable in layer.trainable_variables)])
        results.append([outputs, *gradients, *layer.get_weights(), layer(inputs)])
    for fused, plain in zip(*results, strict=True):
        np.testing.assert_allclose(fused, plain, rtol=2e-3, atol=2e-3)


def test_pooling_samples_the_centres_of_a_regions_cells():
    x, y = np.meshgrid(np.arange(20) + 0.5, np.arange(10) + 0.5)
    pooled = pool_regions(tf.constant(np.dstack([x, y])[None]), tf.constant([[[0.2, 0.2, 0.6, 0.8]]]), 2)
    np.testing.assert_allclose(pooled[0, 0], [[[6, 3.5], [10, 3.5]], [[6, 6.5], [10, 6.5]]], atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_pooling_is_crop_and_resize_also_over_the_edge(seed):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(2, 7, 11, 3)).astype(np.float32)
    regions = np.sort(rng.uniform(-0.2, 1.2, (2, 6, 2, 2)), axis=2).astype(np.float32)
    low, high = regions[:, :, 0], regions[:, :, 1]
    # crop_and_resize takes the outer samples' places, as y and x from the first feature to the last.
    outer = (np.stack([0.9 * low + 0.1 * high, 0.1 * low + 0.9 * high], 2) * (11, 7) - 0.5) / (10, 6)
    expected = tf.image.crop_and_resize(features, outer[..., ::-1].reshape(-1, 4), [0] * 6 + [1] * 6, (5, 5))
    pooled = pool_regions(tf.constant(features), tf.constant(regions.reshape(2, 6, 4)), 5)
    np.testing.assert_allclose(tf.reshape(pooled, expected.shape), expected, atol=1e-4)


def test_augmented_boxes_stay_on_their_parts():
    y, x = np.indices((200, 300)) + 0.5
    ellipse = np.hypot((x - 120) / 30, (y - 90) / 15) < 1
    pixels = np.dstack([ellipse * np.uint8(200)] * 3)
    example = Example(pixels, Boxes.certain([90, 75, 150, 105], ["nail"]), frozenset(["nail"]))
    recipe = DetectorRecipe(any_angle=1, lighting=0)
    batch, _ = Batches([example], ["nail"], recipe)(np.zeros(20, int), np.random.default_rng(0))
    for image, boxes in zip(batch["images"], batch["boxes"], strict=True):
        np.testing.assert_allclose(Image.fromarray(image[..., 0] > 100).getbbox(), boxes[0], atol=1.3)


def test_drawing_outlines_boxes_on_a_copy():
    image = Image.new("RGB", (100, 100))
    drawn = draw_boxes(image, Boxes.certain([20, 40, 60, 80], ["nail"]))
    assert drawn.crop((0, 45, 100, 100)).getbbox() == (20, 0, 61, 36)
    assert image.getbbox() is None


def test_a_recipe_that_cannot_work_is_refused():
    with pytest.raises(RevocaError, match="size=100: input should be a multiple of 32"):
        SMALL.updated({"size": 100})
