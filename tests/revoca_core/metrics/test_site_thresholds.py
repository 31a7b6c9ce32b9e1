"""Scores here are normal, so the true rate at any threshold is known."""

import dataclasses
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from revoca_core.metrics.site_thresholds import Margins, SiteScores, SiteThresholds

FAR = 1e-4
QUANTILES = norm.ppf(np.arange(1, 10**6) / 10**6, 0.5, 0.015)
SHIPPED = dataclasses.replace(SiteThresholds.of(QUANTILES, 1000, "people"), far=FAR, margins=Margins(0, 0.01))


def learnt(mean, deviation, people, seed=0):
    """Newcomers come until so many are enrolled. One who scores as a duplicate is refused."""
    rng, thresholds, enrolled = np.random.default_rng(seed), SHIPPED, 0
    while enrolled < people:
        scores = rng.normal(mean, deviation, (1, enrolled))
        if not np.any(scores >= thresholds.for_search(enrolled)):
            thresholds = thresholds.at_site(thresholds.site.added(scores, 0.01 / max(enrolled, 1)))
            enrolled += 1
    return thresholds


@pytest.mark.parametrize(("mean", "deviation"), [(0.5, 0.015), (0.52, 0.015), (0.5, 0.022), (0.53, 0.02)])
def test_the_rates_hold_at_a_site_whose_people_are_more_alike(mean, deviation):
    sites = [learnt(mean, deviation, 200, seed) for seed in range(4)]
    claims = np.mean([norm.sf(site.for_claims(), mean, deviation) for site in sites])
    searches = np.mean([200 * norm.sf(site.for_search(200), mean, deviation) for site in sites])
    assert FAR / 3 < claims < 1.5 * FAR and 0.003 < searches < 0.015


def test_it_starts_strict_and_never_goes_below_the_floor():
    floor = norm.isf(FAR, 0.5, 0.015)
    assert SHIPPED.for_claims() == pytest.approx(floor + 0.01, abs=1e-3)
    assert learnt(0.45, 0.01, 100).for_claims() == pytest.approx(floor, abs=1e-3)
    lasting = dataclasses.replace(learnt(0.45, 0.01, 100), margins=Margins(0.005, 0.01))
    assert lasting.for_claims() == lasting.for_search(1) == pytest.approx(floor + 0.005, abs=1e-3)


def test_the_scores_that_refusals_take_away_are_allowed_for():
    cut = QUANTILES[None, :990_000:10]
    assert SiteScores().added(cut, 0).level(0.02) == pytest.approx(norm.isf(0.03, 0.5, 0.015), abs=3e-4)
    assert SiteScores().added(cut, 0.01).level(0.02) == pytest.approx(norm.isf(0.02, 0.5, 0.015), abs=3e-4)


def test_one_person_who_joins_again_and_again_is_not_many():
    site = SiteScores()
    for others in (0, 1, *[2] * 100):
        site = site.added(np.full((3, others), 0.4), 0)
    assert site.people == 3


def test_thresholds_that_a_user_has_set_by_strangers_win():
    own = dataclasses.replace(SHIPPED, source="strangers").at_site(learnt(0.53, 0.02, 100).site)
    assert own.for_claims() == pytest.approx(norm.isf(FAR, 0.5, 0.015), abs=1e-3)


def test_a_search_goes_on_along_the_tail_beyond_the_scores():
    exponential = -np.log(
        np.arange(1, 10_000) / 10_000
    )  # exceeds its k-th highest with probability k / 10,000
    thresholds = SiteThresholds.of(exponential, 20, "strangers")
    for enrolled in (50, 100, 101, 100_000):
        assert thresholds.for_search(enrolled) == pytest.approx(-np.log(0.01 / enrolled), abs=0.02)


@given(st.lists(st.lists(st.floats(0, 1), max_size=20), max_size=30), st.integers(0, 10**6))
def test_no_history_lowers_a_threshold_or_is_lost_in_storage(history, enrolled):
    site = SiteScores()
    for scores in history:
        site = site.added(np.array([scores]), 0.001)
    assert SiteScores.from_json(json.loads(json.dumps(site.as_json()))) == site
    thresholds, floor = SHIPPED.at_site(site), dataclasses.replace(SHIPPED, margins=Margins())
    assert thresholds.for_search(enrolled) >= floor.for_search(enrolled)
    assert thresholds.for_search(enrolled) >= thresholds.for_claims() >= floor.for_claims()
