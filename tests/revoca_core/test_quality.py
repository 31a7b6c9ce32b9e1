"""The quality gate, on synthetic subjects. The flaws here are made by Pillow, not as the gate makes them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageFilter

from revoca.synthetic.faces import draw_face
from revoca.synthetic.knuckles import draw_knuckle
from revoca_core.data.samples import Samples
from revoca_core.images.reading import resize
from revoca_core.quality import flaws
from revoca_core.quality.gate import QualityGate, statistics_of
from revoca_core.quality.gate_fitting import fit_gate
from revoca_core.quality.picture_statistics import picture_statistics

SIZE, EACH = (48, 96), 4


def filtered(kind):
    return lambda photo: np.asarray(Image.fromarray(photo).filter(kind))


def samples_of(subjects, flaw=np.asarray, draw=draw_knuckle):
    photos = (flaw(draw(subject, sample)) for subject in subjects for sample in range(EACH))
    pixels = np.stack([resize(Image.fromarray(photo), SIZE) for photo in photos])
    return Samples(pixels[:, None], np.ones((len(pixels), 1), bool))


def fitted(samples, parts=1):
    return fit_gate(samples, np.arange(len(samples)) // EACH, parts)


def alone(gate, samples):
    """The objections to each sample, as if it were somebody's only one."""
    return gate.objections(samples, np.arange(len(samples)))


@pytest.fixture(scope="module")
def gate():
    return QualityGate.load(fitted(samples_of(range(40))).dump())


def test_good_pictures_of_newcomers_pass(gate):
    assert len(alone(gate, samples_of(range(100, 150)))) <= 4


def test_good_pictures_outweigh_one_that_is_just_over_a_limit_but_no_worse_one(gate):
    samples, one_owner = samples_of([100]), np.zeros(EACH, int)
    distances = gate.measure(statistics_of(samples, 1))[:, -1]
    odd, lower = int(distances.argmax()), np.sort(distances)[-2:].mean()
    strict = gate._replace(limits=np.append(gate.limits[:-1], lower))
    assert list(alone(strict, samples)) == [odd] and strict.objections(samples, one_owner) == {}
    samples.pixels[odd] = 255 - samples.pixels[odd]
    assert list(strict.objections(samples, one_owner)) == [odd]


def test_a_mole_is_no_flaw(gate):
    def with_mole(photo):
        y, x = np.indices(photo.shape)
        return np.where(np.hypot(y - 20, x - 100) < 3, photo // 4, photo)

    assert len(alone(gate, samples_of(range(100, 110), with_mole))) <= 2


@pytest.mark.parametrize(
    ("flaw", "advice"),
    [
        (filtered(ImageFilter.GaussianBlur(2)), "blurred"),
        (filtered(ImageFilter.BoxBlur((4, 0))), "blurred"),
        (lambda photo: 255 - photo, "a negative"),
        (np.rot90, ""),
        (lambda photo: photo[::8, ::8], ""),
        (lambda photo: np.where(np.arange(128) < 64, 90, photo), ""),
        (lambda photo: (photo * (0.8 + 0.2 * np.sin(np.arange(64)[:, None]))).astype(np.uint8), "unlike"),
        (np.zeros_like, ""),
    ],
)
def test_flawed_pictures_are_refused_with_advice(gate, flaw, advice):
    objections = alone(gate, samples_of(range(100, 110), flaw))
    assert len(objections) == 40 and sum(text.startswith(advice) for text in objections.values()) >= 30


def test_a_face_that_is_upside_down_is_named_so():
    gate = fitted(samples_of(range(20), draw=draw_face))
    objections = alone(gate, samples_of(range(100, 105), lambda photo: photo[::-1, ::-1], draw_face))
    assert len(objections) == 20 and all(text.startswith("upside down") for text in objections.values())


@pytest.mark.parametrize(("people", "flawed"), [(15, EACH + 1), (40, 6 * EACH)])
def test_flawed_pictures_among_the_good_do_not_hide_each_other(people, flawed):
    samples = samples_of(range(people))
    samples.pixels[:flawed] = samples_of(range(6), filtered(ImageFilter.GaussianBlur(2))).pixels[:flawed]
    refused = set(alone(fitted(samples), samples))
    assert refused >= set(range(flawed)) and len(refused) <= flawed + 3


def test_each_part_is_judged_against_its_own_kind_and_may_be_missing():
    def fingers(subjects):
        parts = [samples_of(subjects, draw=draw).pixels for draw in (draw_knuckle, draw_face, draw_knuckle)]
        return Samples(np.hstack(parts), np.ones((len(parts[0]), 3), bool))

    gate, new = fitted(fingers(range(30)), parts=3), fingers([100])
    new.present[1, 1] = False
    new.pixels[2] = new.pixels[2, [1, 0, 2]]
    assert list(alone(gate, new)) == [2]


@settings(max_examples=15)
@given(st.integers(0, 100), st.integers(1, 8), st.integers(1, 2))
def test_a_tiny_set_passes_its_own_gate_and_so_does_a_newcomer(first, people, each):
    samples = samples_of(range(first, first + people))[:: EACH // each]
    gate = fit_gate(samples, np.arange(len(samples)) // each, 1)
    assert alone(gate, samples) == {}
    assert len(samples) == 1 or len(alone(gate, samples_of([200]))) <= 1


def test_the_statistics_that_stored_gates_depend_on_stay_as_they_are():
    y, x = np.indices((24, 48))
    (values,) = picture_statistics(((x * x + 7 * y * x + 3 * y) % 251).astype(np.uint8)[None])
    weights = np.cos(np.arange(len(values)))
    assert (len(values), values.sum(), values @ weights) == pytest.approx((279, -14.354, 4.422), abs=0.01)


images = arrays(np.uint8, st.tuples(st.integers(16, 40), st.integers(16, 40)))


@given(images, st.integers(0, 1000))
def test_any_image_has_finite_statistics_and_keeps_its_form_when_spoilt(image, seed):
    spoilt = flaws.with_random_flaw(image, np.random.default_rng(seed))
    assert (spoilt.shape, spoilt.dtype) == (image.shape, np.uint8)
    assert np.isfinite(picture_statistics(np.stack([image, spoilt]))).all()


def test_a_shake_along_a_row_is_the_mean_of_five_pixels():
    image = np.zeros(SIZE, np.uint8)
    image[10, 20] = 250
    assert np.argwhere(flaws.shaken(image, 0) == 50).tolist() == [[10, column] for column in range(18, 23)]
