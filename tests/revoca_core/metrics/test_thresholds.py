import numpy as np
import pytest
from scipy.stats import norm

from revoca_core.errors import RevocaError
from revoca_core.metrics.thresholds import Calibration, shortfall

SCORES = np.arange(1, 10_001, dtype=np.float32) / 10_000


def test_the_threshold_lets_through_no_more_than_the_rate():
    assert np.sum(Calibration.of(SCORES, 20, "strangers").for_claims() <= SCORES) == 10


@pytest.mark.parametrize("count", [1900, 2000, 2800])
def test_the_rate_holds_on_new_scores_on_average(count):
    rng = np.random.default_rng(0)
    levels = [Calibration.of(rng.normal(size=count), 20, "strangers").for_claims() for _ in range(1000)]
    assert 0.0009 < np.mean(norm.sf(levels)) < 0.00107


def test_tied_scores_are_rejected_together():
    assert Calibration.of(np.ones(5000, np.float32), 20, "strangers").for_claims() > 1
    assert Calibration.of(np.zeros(5000, np.float32), 20, "strangers").for_claims() > 0


def test_the_search_threshold_rises_with_the_vault_until_the_data_runs_out():
    calibration = Calibration.of(SCORES, 20, "strangers")
    assert (
        calibration.for_search(1)
        < calibration.for_search(10)
        == calibration.for_claims()
        < calibration.for_search(100)
    )
    with pytest.raises(RevocaError, match=r"identify names nobody among 200.*search_rate=0.02"):
        calibration.for_search(200)


def test_too_few_scores_name_the_rate_that_they_support():
    with pytest.raises(RevocaError, match=r"needs 1,000 impostor scores.*far=0.0025"):
        Calibration.of(SCORES[:400], 20, "strangers").for_claims()


def test_too_few_people_are_refused_however_many_scores():
    with pytest.raises(RevocaError, match=r"10 people.*strangers=DIR"):
        Calibration.of(SCORES, 4, "strangers").for_claims()


def test_a_shortfall_offers_no_rate_that_calibrate_refuses():
    assert "search_rate=0.1)`" in shortfall(20, 1000, 0.01, searched=100)
    assert "no useful rate" in shortfall(20, 1000, 0.01, searched=600)
