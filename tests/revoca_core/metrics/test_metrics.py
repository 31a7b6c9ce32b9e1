import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.stats import norm
from sklearn.metrics import auc, roc_auc_score, roc_curve, top_k_accuracy_score

from revoca_core.metrics.linkability import Linkability
from revoca_core.metrics.scores import Impostors, Scores, decidability, fold_accuracies, roc
from revoca_core.metrics.spool import Spool

tied_scores = st.lists(st.integers(0, 6) | st.integers(0, 60), min_size=1, max_size=40).map(np.array)


@given(tied_scores, tied_scores)
def test_the_roc_agrees_with_scikit_learn_under_ties(genuine, impostor):
    labels, scores = np.r_[np.ones(len(genuine)), np.zeros(len(impostor))], np.r_[genuine, impostor]
    far, accepted, _ = roc_curve(labels, scores, drop_intermediate=False)
    curve = roc(genuine, np.array_split(impostor, 3))

    def along(values, place):
        return np.interp(place, np.arange(len(far)), values)

    crossing = brentq(lambda place: along(far, place) - 1 + along(accepted, place), 0, len(far) - 1)
    assert curve.eer == pytest.approx(along(far, crossing), abs=1e-9)
    assert auc(curve.far, 1 - curve.frr) == pytest.approx(roc_auc_score(labels, scores))
    nearest = np.abs(far - 1 + accepted).min()
    assert abs(np.subtract(*curve.nearest_eer()[:2])) == pytest.approx(nearest)
    *rates, threshold = curve.nearest_eer()
    assert np.isfinite(threshold)
    assert rates == pytest.approx([np.mean(impostor >= threshold), np.mean(genuine < threshold)])
    for rate in (0, 0.11, 0.51):
        assert curve.frr_at(rate) == pytest.approx(1 - accepted[far <= rate].max())


@pytest.mark.parametrize(
    ("genuine", "impostor", "eer"),
    [([0, 2, 2, 2], [0, 0, 0, 0], 0.2), ([1, 1], [1, 1, 1], 0.5), ([2, 3], [0, 1], 0), ([0], [1], 1)],
)
def test_hand_worked_error_rates(genuine, impostor, eer):
    assert roc(np.array(genuine), [np.array(impostor)]).eer == pytest.approx(eer)


def test_a_rate_that_is_met_exactly_counts():
    curve = roc(np.array([98.5, 200]), [np.arange(100)])
    assert (curve.frr_at(0.01), curve.frr_at(0)) == (0, 0.5)


def test_the_nearest_reachable_point_may_lie_between_genuine_scores():
    curve = roc(np.array([0.5, 20]), [np.arange(10)])
    assert curve.nearest_eer()[:2] == (0.5, 0.5)


def test_a_probe_that_matches_nothing_is_a_miss_even_for_the_first_subject():
    scores = Scores(np.array([[0, 0, 0], [5, 0, 0], [3, 3, 0]], np.float32), np.array([0, 0, 1]))
    assert scores.cmc() == pytest.approx([1 / 3, 2 / 3, 1])


def test_the_cmc_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    matrix, owners = rng.random((200, 7)), rng.integers(7, size=200)
    expected = [top_k_accuracy_score(owners, matrix, k=k) for k in range(1, 7)]
    assert Scores(matrix, owners).cmc()[:6] == pytest.approx(expected)


def test_missing_scores_are_not_counted():
    matrix = np.array([[0.9, 0.1, np.nan], [np.nan] * 3, [0.2, 0.3, 0.8]])
    summary = Scores(matrix, np.arange(3)).summary()
    assert (summary["genuine"], summary["impostor"], summary["rank1"], summary["eer"]) == (2, 3, 1, 0)


def test_scores_on_disk_and_in_small_blocks_give_the_figures_of_one_array(monkeypatch):
    rng, spool = np.random.default_rng(0), Spool(9)
    matrix, owners = rng.normal(size=(90, 9)).astype(np.float32).round(2), np.arange(90) % 9
    matrix[np.arange(90), owners] += 2
    matrix[rng.random(matrix.shape) < 0.1] = np.nan
    for rows in np.array_split(matrix, 4):
        spool.append(rows)
    whole = Scores(matrix, owners).summary()
    monkeypatch.setattr("revoca_core.metrics.scores._SCORES_AT_ONCE", 60)
    assert Scores(spool, owners).summary() == {**whole, "di": pytest.approx(whole["di"])}


def test_decidability_by_hand():
    assert decidability(np.array([4.0, 6.0]), [np.array([-1.0]), np.array([1.0])]) == 5


def test_intervals_widen_when_errors_gather_in_few_subjects():
    owners = np.repeat(np.arange(20), 20)
    widths = []
    for failing in (np.arange(400) % 10 == 0, owners < 2):
        matrix = np.random.default_rng(0).random((400, 20))
        matrix[np.arange(400), owners] = np.where(failing, -1, 2)
        summary = Scores(matrix, owners).summary()
        low, high = summary["eer_interval"]
        assert summary["eer"] == pytest.approx(0.1) and low - 1e-9 <= 0.1 <= high + 1e-9
        widths.append(high - low)
    assert widths[0] < 0.01 and widths[1] > 0.2


def d_sys(mated, non_mated):
    return Linkability.of(mated, non_mated).d_sys


def test_linkability_is_near_0_for_alike_scores_and_1_for_separate_ones():
    rng = np.random.default_rng(0)
    first, second = rng.binomial(256, 0.5, (2, 4000))
    assert d_sys(first, second) < 0.04
    assert d_sys(first + 200, second) == 1
    # Half the mated scores share one value with all the others: D is 0 there, and 1 elsewhere.
    assert d_sys(np.array([0, 0, 1, 1]), np.zeros(4)) == 0.5


@pytest.mark.parametrize(
    ("share", "shift", "width"), [(0.13, 3, 0.25), (0.13, -3, 1), (0.05, 5, 1), (1, 1, 1)]
)
def test_linkability_agrees_with_the_integral_also_in_the_tails(share, shift, width):
    grid, rng = np.linspace(-10, 10, 20_001), np.random.default_rng(0)
    same, other = (1 - share) * norm.pdf(grid) + share * norm.pdf(grid, shift, width), norm.pdf(grid)
    exact = np.trapezoid(same * np.maximum(2 * same / (same + other) - 1, 0), grid)
    linked = np.arange(20_000) < share * 20_000
    mated = rng.normal(shift * linked, np.where(linked, width, 1))
    assert d_sys(mated, rng.normal(size=200_000)) == pytest.approx(exact, abs=0.006)


@given(st.integers(0, 1000), st.booleans())
def test_open_set_rates_are_those_of_searching_one_probe_at_a_time(seed, with_strangers):
    rng, owners = np.random.default_rng(seed), np.arange(12) % 4
    matrix, others = rng.integers(0, 6, (12, 4)) + 2.0 * np.eye(4)[owners], rng.integers(0, 6, (9, 4)) + 0.0
    curve = Scores(matrix, owners).open_set(Impostors(others, np.full(9, -1)) if with_strangers else None)
    without_own = [np.delete(row, owner) for row, owner in zip(matrix, owners, strict=True)]
    for fpir in (0, 0.1, 0.5):
        searches = others if with_strangers else without_own
        threshold = min(
            t for t in np.arange(0, 9, 0.5) if np.mean([row.max() >= t for row in searches]) <= fpir
        )
        named = [
            own >= threshold and own > rest.max()
            for own, rest in zip(matrix[range(12), owners], without_own, strict=True)
        ]
        assert curve.frr_at(fpir) == pytest.approx(1 - np.mean(named))


def test_each_fold_is_judged_at_the_threshold_of_the_others():
    same = np.array([[True, True, False, False]] * 3)
    scores = np.array([[9, 8, 2, 1], [9, 7, 3, 1], [6, 4, 3.5, 0]])
    # The others' thresholds are 3.75, 3.75 and 5, so the last fold loses its 4.
    assert fold_accuracies(scores, same).tolist() == [1, 1, 0.75]
