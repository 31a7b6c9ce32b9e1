import hashlib

import numpy as np
import pytest
import tensorflow as tf
from scipy.spatial.distance import cdist
from scipy.special import expit

from dse_tf.composites import Composites
from dse_tf.hashing.codes import code_of, template_of
from dse_tf.hashing.conditions import Scenarios
from dse_tf.hashing.protector import CodeHash
from dse_tf.hashing.sha256 import sha256
from dse_tf.recipe import FAST
from dse_tf.relighting import Donors, relit
from revoca_core.data.samples import Layout
from revoca_core.protectors.measuring import Enrolled
from revoca_core.protectors.protector import NO_VECTORS

TOKENS = [b"a", b"b", b"c"]


def test_a_template_is_the_sha_256_of_the_tokens_code():
    code = hashlib.shake_256(b"a\0code").digest(32)
    assert np.packbits(code_of(b"a", 256)).tobytes() == code
    assert template_of(b"a", 256) == hashlib.sha256(code).digest()


def test_the_scenarios_by_hand():
    codes = np.array([code_of(token, 256) for token in TOKENS])
    logits = 6.0 * codes[[0, 0, 0, 1]] - 3
    logits[2, 7] *= -1  # one wrong bit is no match
    vectors = np.column_stack([logits, [0.8, 0.6, 0.9, 0.4]]).astype(np.float32)[None, None]
    scores = Scenarios(TOKENS, 256, 4, weighted=True)(vectors, np.array([0]))
    assert scores["scenario2"].tolist() == [[2, 1, 0]]
    assert scores["weighted"][0] == pytest.approx([1.4 / 4, 0.4 / 4, 0])
    assert scores["scenario1"][0] == pytest.approx(-cdist(expit(logits), codes).mean(axis=0), rel=1e-5)


def test_without_confidence_the_count_of_crops_decides():
    protector = CodeHash(layout=Layout(), length=129, run_token=b"", bits=128, crops=50, weighted=False)
    vectors = np.ones((1, 1, 50, 129), np.float32)
    vectors[0, 0, :10, :-1] = code_of(b"b", 128) - 0.5
    conditions = protector.conditions(Enrolled([NO_VECTORS] * 3, TOKENS), ())
    decided = protector.gallery([protector.enrol(NO_VECTORS, token) for token in TOKENS], TOKENS).score(
        vectors
    )
    assert conditions(vectors, np.zeros(1))[conditions.deciding] / conditions.unit == pytest.approx(decided)
    assert decided[0] == pytest.approx([0, 0.2, 0])


@pytest.mark.parametrize("length", [16, 32, 55, 56, 64, 128])
def test_the_graphs_sha_256_equals_hashlibs(length):
    messages = np.random.default_rng(length).integers(0, 256, (5, length), np.uint8)
    assert tf.function(sha256)(messages).numpy().tolist() == [
        hashlib.sha256(m).hexdigest().encode() for m in messages
    ]


def test_splices_stay_within_a_subject_and_clutter_belongs_to_nobody():
    owners = np.array([1, 0, 1, 0])
    images = np.broadcast_to(np.uint8([200, 10, 220, 30])[:, None, None], (4, 64, 64))
    samples = np.arange(400) % 4
    composites = Composites(FAST.updated({"spliced": 0.5, "clutter": 0.25, "relit": 0}), images, owners, 0)
    pixels, labels = composites(samples, np.random.default_rng(0))
    assert np.mean(labels == 2) == pytest.approx(0.25, abs=0.06)
    assert np.array_equal(labels[labels < 2], owners[samples][labels < 2])
    assert pixels[labels == 0].max() <= 30 and pixels[labels == 1].min() >= 200
    assert np.ptp(pixels[labels == 0], axis=(1, 2)).max() == 20


def test_a_donor_is_somebody_else_in_the_same_light():
    rng, ramp = np.random.default_rng(0), np.tile(np.linspace(20, 200, 64), (64, 1))
    samples = np.arange(40)  # 20 subjects, each lit from the right and from the left
    images = (np.stack([ramp, ramp[:, ::-1]] * 20) + rng.uniform(0, 50, (40, 64, 64))).astype(np.uint8)
    donors = Donors(images, samples // 2, rng)(samples, rng)
    assert np.all(donors // 2 != samples // 2) and np.array_equal(donors % 2, samples % 2)


def test_a_picture_is_relit_part_of_the_way_and_never_clipped():
    pixels = np.float32([[[92, 92, 92]], [[92, 255, 92]]] * 50)
    before, after = (np.tile(np.uint8(levels), (100, 1, 1)) for levels in ([72, 12, 32], [72, 32, 12]))
    changed = relit(pixels, before, after, np.random.default_rng(0))[:, 0]
    same, doubled, halved = (changed[::2].T + 8) / 100
    assert same == pytest.approx(1) and doubled * halved == pytest.approx(1)
    assert doubled.min() >= 2**0.4 and doubled.max() <= 2
    assert changed[1::2, 1] == pytest.approx(255) and changed[1::2, 0].max() < 92
