import numpy as np
import pytest

from revoca.report import plots
from revoca_core.metrics.scores import Scores

PERFECT = Scores(np.eye(5, dtype=np.float32), np.arange(5))
CHANCE = Scores(np.random.default_rng(0).random((5, 5), np.float32), np.arange(5))


@pytest.mark.parametrize("plot", [plots.roc_plot, plots.cmc_plot])
@pytest.mark.parametrize("scores", [PERFECT, CHANCE])
def test_a_rate_axis_reaches_100_percent_and_shows_no_more(plot, scores):
    (axes,) = plot({"run": scores}).axes
    top = axes.get_ylim()[1]
    assert top > 1 and not [tick for tick in axes.get_yticks() if 1 + 1e-9 < tick <= top]


def test_the_det_legend_says_why_a_curve_is_missing():
    (legend,) = plots.det_plot({"a": PERFECT, "b": CHANCE}).legends
    assert [text.get_text() for text in legend.get_texts()] == ["a: no errors", "b"]
