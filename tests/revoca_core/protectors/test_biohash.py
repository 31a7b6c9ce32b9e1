import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fdfnet_tf.recipe import FAST, PAPER
from revoca_core.crypto.streams import uniform
from revoca_core.data.samples import PARTS, Layout
from revoca_core.protectors.biohash.projections import Shuffled, distance, projection
from revoca_core.protectors.biohash.protector import BioHash
from revoca_core.protectors.measuring import Enrolled
from revoca_core.protectors.units import sum_rule

HAND = Layout(4, PARTS)
TOKENS = [bytes([number]) for number in range(6)]
recipes = pytest.mark.parametrize("recipe", [FAST, PAPER], ids=["fast", "paper"])


def features(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def protector(recipe, layout, bits=128):
    layout = recipe.layout(layout.fingers, layout.parts)
    return BioHash(layout=layout, length=32, run_token=b"run", bits=bits, projection=recipe.projection)


def enrolled(of, vectors):
    return of.gallery(
        [of.enrol(one[None], token) for one, token in zip(vectors, TOKENS, strict=True)], TOKENS
    )


def test_the_projection_is_gram_schmidt_in_independent_blocks():
    expected = []
    for number, vector in enumerate(uniform(b"token", "projection", (24, 10))):
        for earlier in expected[number // 10 * 10 :]:
            vector = vector - (vector @ earlier) * earlier
        expected.append(vector / np.linalg.norm(vector))
    assert np.allclose(projection(b"token", 10, 24).T, expected, atol=1e-6)


def matrix_of(projections, key):
    return projections.project(np.eye(len(key), dtype=np.float32), key[None])[:, 0]


@pytest.mark.parametrize("length", [256, 300, 301])
def test_a_shuffled_projection_is_orthonormal_and_the_subjects_own(length):
    shuffled = Shuffled(length, 64, b"run")
    keys, values = shuffled.keys([b"a", b"b"]), features(2, 64)
    assert np.allclose(matrix_of(shuffled, np.arange(length)), shuffled.shared, atol=1e-6)
    first, second = (matrix_of(shuffled, key) for key in keys)
    assert np.allclose(shuffled.transposed(values, keys), [first @ values[0], second @ values[1]], atol=1e-5)
    assert np.allclose(first.T @ first, np.eye(64), atol=1e-5)
    assert np.abs(first.T @ second).max() < 0.3


@pytest.mark.parametrize(
    ("recipe", "expected"), [(FAST, "01947b58b529c34296"), (PAPER, "01bd09f4fa7a9475f4")]
)
def test_a_known_token_gives_known_bits(recipe, expected):
    """Stored templates depend on these. They may never change."""
    vector = np.cos(np.arange(32, dtype=np.float32))[None, None]
    assert protector(recipe, Layout(), 64).enrol(vector, b"token").hex() == expected


@given(st.integers(1, 20).flatmap(lambda n: st.tuples(*[st.binary(min_size=n, max_size=n)] * 2)))
def test_the_packed_distance_is_the_papers_formula(pair):
    packed = [np.frombuffer(data, np.uint8) for data in pair]
    q, t = (np.unpackbits(row).astype(float) for row in packed)
    expected = np.linalg.norm(q - t) / (np.linalg.norm(q) + np.linalg.norm(t)) if q.any() or t.any() else 0
    assert distance(*packed) == pytest.approx(expected, abs=1e-6)


@recipes
def test_a_gallery_scores_as_one_subject_at_a_time_would(recipe):
    of, samples, probes = protector(recipe, Layout()), features(6, 3, 1, 32), features(5, 1, 32, seed=1)
    of.hasher.transform.block = 4
    gallery = of.gallery([of.enrol(*pair) for pair in zip(samples, TOKENS, strict=True)], TOKENS)
    for column, (own, token) in enumerate(zip(samples, TOKENS, strict=True)):
        matrix = matrix_of(of.hasher.transform, of.hasher.keys([token], 0)[0])
        t, q = 1.0 * (own.mean(axis=0) @ matrix > 0), 1.0 * (probes[:, 0] @ matrix > 0)
        expected = 1 - np.linalg.norm(q - t, axis=1) / (np.linalg.norm(q, axis=1) + np.linalg.norm(t))
        assert gallery.score(probes)[:, column] == pytest.approx(expected, abs=1e-6)


def test_the_sum_rule_by_hand():
    assert sum_rule(np.float32([[0, 5, 10], [4, 2, 3]])) == pytest.approx([0, -0.5, 0.5])


@recipes
@given(st.sets(st.integers(0, 11), min_size=1), st.booleans())
def test_a_missing_part_never_raises_a_score(recipe, missing, at_enrolment):
    of, hands, probes = protector(recipe, HAND), features(6, 12, 32), features(4, 12, 32, seed=1)
    whole = enrolled(of, hands).score(probes)
    (hands if at_enrolment else probes)[:, list(missing)] = np.nan
    assert np.all(enrolled(of, hands).score(probes) <= whole)


@recipes
@pytest.mark.parametrize("layout", [Layout(), HAND], ids=["knuckle", "hand"])
def test_the_graph_protects_as_numpy_does(recipe, layout):
    of, probe = protector(recipe, layout), features(1, layout.regions, 32, seed=1)
    probe[:, 5:6] = np.nan
    gallery, (examples, protect) = enrolled(of, features(6, layout.regions, 32)), of.serving_graph()

    def ask(regions, inputs):
        keys = inputs["projection"].astype(examples["projection"].dtype)
        return {"bits": protect(probe[0, regions], keys)["bits"].numpy()}

    assert np.array_equal(of.score_served(gallery, ask, ~np.isnan(probe[0, :, 0])), gallery.score(probe))


def test_tokens_alone_separate_people_whose_features_are_all_alike():
    same, owners = 5 + 0.1 * features(6, 1, 32), np.arange(6)
    scores = protector(PAPER, Layout()).conditions(Enrolled(list(same[:, None]), TOKENS), [64])(
        same[::-1], owners
    )
    assert scores["stolen_token"].min() > 0.85 and scores["stolen_token@64"].min() > 0.8
    for name in ("own_token", "token_only"):
        assert np.diagonal(scores[name]).min() > 0.85 and np.sort(scores[name])[:, -2].max() < 0.65


def test_the_wrong_finger_fails_the_control_when_features_tell_people_apart():
    fingers = features(6, 1, 32)
    scores = protector(FAST, Layout()).conditions(Enrolled(list(fingers[:, None]), TOKENS), [])(
        fingers, np.arange(6)
    )
    assert np.diagonal(scores["own_token"]).min() == 1 and scores["token_only"].max() < 0.65
    assert np.diagonal(scores["unprotected"]) == pytest.approx(1)
