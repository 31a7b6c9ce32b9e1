import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from revoca_core.data.samples import PARTS, Layout
from revoca_core.errors import InputError
from revoca_core.protectors.commitment import attacks
from revoca_core.protectors.commitment.binding import SlowHash, helper_of
from revoca_core.protectors.commitment.linear_code import LinearCode
from revoca_core.protectors.commitment.protector import Commitment
from revoca_core.protectors.measuring import Enrolled, Theft
from revoca_core.protectors.population import Population
from revoca_core.protectors.units import unit_length
from tests.synthetic_vectors import samples

QUICK = Commitment(length=64, bits=12, kibibytes=8, passes=1)
TOKENS = [bytes([number]) for number in range(20)]


def all_messages(bits):
    return np.array(list(itertools.product((0, 1), repeat=bits)))


@given(st.integers(0, 10_000), st.integers(1, 9), st.integers(0, 20))
def test_decoding_finds_the_nearest_of_all_codewords(seed, bits, erased):
    code, soft = LinearCode(b"%d" % seed, bits, 30), np.random.default_rng(seed).normal(size=30)
    soft[:erased] = 0
    codewords, found = code.codewords(all_messages(bits)), code.decode(soft)
    assert found @ soft == pytest.approx((codewords @ soft).max(), abs=1e-4)
    assert np.array_equal(code.codewords(code.message_of(found)), found)


@pytest.mark.parametrize("bits", [24, 64])
def test_a_long_code_is_decoded_through_noise(bits):
    code, rng = LinearCode(b"token", bits, 256), np.random.default_rng(0)
    codeword = code.codewords(rng.integers(2, size=bits))
    soft = codeword + 0.9 * rng.normal(size=256)
    assert np.sum(soft * codeword < 0) > 25 and np.array_equal(code.decode(soft), codeword)


def test_a_template_that_was_stored_still_opens():
    """Stored templates depend on this. It may never change."""
    template = bytes.fromhex(
        "0cffd6e70245a2aed5c75a595a9583168f756fd35b034084a7b1dd7d9858aa6c51a5b1952e54afb82ae59feab1433189"
        "30e5b5ef2651340eab07b28cb155ac6733b5b28aa755aa6da23632aeaee6353f2e4926582e8028f4343db14027083261"
        "b5"
    )
    probes = np.float32([np.cos(np.arange(32)), np.cos(np.arange(32) + 0.5), np.sin(np.arange(32))])[:, None]
    scores = (
        Commitment(length=32, bits=16, kibibytes=64, passes=3).gallery([template], [b"token"]).score(probes)
    )
    assert scores[:, 0] == pytest.approx(
        [1, unit_length(probes[0, 0]) @ unit_length(probes[1, 0]), 0], abs=1e-3
    )


def test_the_code_owes_nothing_to_the_token_and_a_missing_part_does_not_show_it():
    hand = Commitment(layout=Layout(1, PARTS), length=32, kibibytes=8)
    vectors = samples(0, 3, 32)[None].copy()
    vectors[:, 0] = np.nan
    first, second = (hand.enrol(vectors, b"token") for _ in range(2))
    assert first[1:33] != second[1:33] and first[33:97] == second[33:97]
    assert np.linalg.norm(helper_of(first).reshape(3, -1), axis=1) == pytest.approx(1, abs=0.01)
    assert hand.gallery([first], [b"token"]).score(samples(0, 3, 32)[None]).item() == pytest.approx(
        2 / 3, abs=1e-3
    )


def test_a_match_is_exact():
    own = samples(0)[:, None]
    template = QUICK.enrol(own[:3], b"token")
    other_digest = template[:1] + bytes([template[1] ^ 1]) + template[2:]
    assert (QUICK.gallery([template, other_digest], [b"token"] * 2).score(own[3:]) > 0).tolist() == [
        [True, False]
    ]


def test_a_trial_gives_the_real_scores_also_near_the_limit_of_decoding():
    rng, centres = np.random.default_rng(0), np.stack([samples(person, 1) for person in range(6)])
    probes = np.float32(np.repeat(centres, 12, axis=0) + 1.7 * rng.normal(size=(72, 1, 64)))
    enrolled = Enrolled(list(centres[:, None]), TOKENS[:6])
    real = QUICK.gallery([QUICK.enrol(*pair) for pair in zip(*enrolled, strict=True)], TOKENS[:6]).score(
        probes
    )
    assert 10 < np.count_nonzero(real) < 60
    np.testing.assert_allclose(QUICK.trial_gallery(enrolled).score(probes), real, atol=1e-6)


def test_a_code_must_be_shorter_than_the_features():
    with pytest.raises(InputError, match="vary in 36 directions"):
        Commitment(length=32)


def skewed(count, seed=0):
    """People who share a mean, and vary in 60 of 64 directions."""
    rows = np.random.default_rng(seed).normal(size=(count, 1, 64)) * np.linspace(0.5, 2, 64) + 1
    rows[..., :4] = 0
    return np.float32(rows)


def test_whitening_spreads_people_evenly_and_can_be_undone():
    population, others = Population.fit(skewed(2000), 2000), skewed(2000, seed=1)[:, 0]
    whitened = population.whitened(others)
    assert whitened.shape == (2000, 60) and np.abs(np.cov(whitened.T) * 60 - np.eye(60)).max() < 0.25
    assert np.linalg.norm(whitened.mean(axis=0)) < 0.06
    np.testing.assert_allclose(population.restored(whitened), unit_length(others), atol=1e-5)


def test_few_people_leave_no_trace_in_a_population():
    assert not Population.fit(skewed(500), 29).mean.any()
    assert np.array_equal(Population.fit(skewed(500), 63).axes, np.eye(64))


def theft(protector, victims, others):
    enrolled, tokens = list(victims[:, None]), TOKENS[: len(victims)]
    return Theft(
        [protector.enrol(*pair) for pair in zip(enrolled, tokens, strict=True)], tokens, others, enrolled
    )


@pytest.fixture
def a_second_a_hash(monkeypatch):
    monkeypatch.setattr(attacks, "_hash_seconds", lambda _: 1.0)


def test_going_through_the_codes_costs_what_a_real_search_takes(a_second_a_hash):
    """The search here knows no enrolled vector. It has the hashes, and the population's mean."""
    stolen, guesses = theft(QUICK, skewed(15), skewed(500, seed=1)), []
    for template, token, own in zip(stolen.templates, stolen.tokens, stolen.enrolled, strict=True):
        binding = QUICK.binding(token, 12)
        vectors = binding.unrotated(
            helper_of(template) * binding.code.codewords(messages := all_messages(12))
        )[:, 0]
        order = np.argsort(np.abs(vectors[:, :4]).sum(axis=1) - vectors.sum(axis=1))
        guesses.append(
            next(
                n
                for n, code in enumerate(order, 1)
                if SlowHash(8, 1)(messages[code], token) == template[1:33]
            )
        )
        np.testing.assert_allclose(vectors[order[guesses[-1] - 1]], unit_length(own[0, 0]), atol=1e-3)
    assert np.median(guesses) == 1 and QUICK.inversions(stolen)[1].seconds < 3


def test_whitening_makes_the_thief_try_about_half_of_the_codes(a_second_a_hash):
    protector = Commitment(
        length=64, bits=12, kibibytes=8, population=Population.fit(skewed(2000, seed=2), 2000)
    )
    first, second = (theft(protector, skewed(20), skewed(500, seed=1)) for _ in range(2))
    assert 2**12 / 8 < protector.inversions(first)[1].seconds < 2**12
    again = second._replace(tokens=[b"again" + token for token in TOKENS])
    again = again._replace(
        templates=[protector.enrol(*pair) for pair in zip(again.enrolled, again.tokens, strict=True)]
    )
    assert protector.joint_inversions([first, again])[0].seconds < 3


def test_trying_samples_opens_just_what_those_samples_would_be_accepted_by():
    victims = np.stack([samples(person, 1) for person in range(10)])
    others = np.float32(
        victims[::2].repeat(3, axis=0) + 1.8 * np.random.default_rng(0).normal(size=(15, 1, 64))
    )
    stolen = theft(QUICK, victims, others)
    opens = QUICK.gallery(stolen.templates, stolen.tokens).score(others).any(axis=0)
    assert opens.any() and np.array_equal(~np.isnan(QUICK.inversions(stolen)[0].vectors[:, 0, 0]), opens)
    for recovery in QUICK.inversions(stolen._replace(tokens=[b"a guess"] * 10)):
        assert np.isnan(recovery.vectors).all() and recovery.seconds == np.inf
