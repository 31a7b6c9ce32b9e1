"""Fits the quality gate to a run's good pictures and to flawed copies of them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from revoca_core.data.samples import Samples
from revoca_core.quality import flaws
from revoca_core.quality.gate import MOST_REGIONS, QualityGate, statistics_of
from revoca_core.quality.picture_statistics import TEXTURE, picture_statistics
from revoca_core.quality.texture import in_grey

_MOST_COPIED = 250  # regions, of which flawed copies are made
_FOLDS = 5
_ORDINARY = 0.7  # the share of the pictures that the first gate is fitted to
# Nothing is refused within so many deviations of good pictures: towards a flaw, in texture, and in
# everything, where a person's own marks count too.
_DEVIATIONS = (3.75, 4.5, 6.5)
_FEW_PEOPLE = 6  # deviations measured on about so few are unsure, and the limits widen to allow for it
_FEW_PICTURES = 20  # among fewer, none can be called odd, and medians are no measure of their spread
_LEAST_DEVIATION = 0.1
_HARMLESS = 0.4  # so much of a flaw passes, however alike the good pictures are. A negative has no degrees.


def fit_gate(samples: Samples, owners: np.ndarray, parts: int) -> QualityGate:
    """owners: (samples,). Up to about a tenth of the samples may be flawed themselves."""
    rng = np.random.default_rng(0)
    chosen = rng.permutation(np.flatnonzero(samples.usable))[: MOST_REGIONS // samples.present.shape[1]]
    samples, owners = samples[chosen], owners[chosen]
    statistics = statistics_of(samples, parts)

    copied, regions = np.argwhere(samples.present)[:_MOST_COPIED].T
    images = in_grey(samples.pixels[copied, regions])
    names, makers = zip(*_shown_flaws(rng), strict=True)
    copies = [picture_statistics(np.stack([make(image) for image in images])) for make in makers]
    shifts = np.stack(copies, axis=1) - picture_statistics(images)[:, None]

    def fitted(kept: np.ndarray) -> QualityGate:
        moves = shifts[kept[copied]] if kept[copied].any() else shifts
        return _without_limits(statistics[kept], moves.mean(axis=0), names, len(np.unique(owners[kept])))

    def held_out(kept: np.ndarray) -> np.ndarray:
        """Each sample as a gate measures it that never saw its owner, which is how newcomers are measured."""
        measured = np.zeros((len(owners), len(names) + 2))
        for fold in np.unique(folds):
            rest = kept & (folds != fold)
            measured[folds == fold] = fitted(rest if rest.any() else kept).measure(statistics[folds == fold])
        return measured

    folds = np.unique(owners, return_inverse=True)[1] % _FOLDS
    # Even one flawed picture teaches a Gaussian to let that flaw pass. So the fit starts from the pictures
    # that are most ordinary value by value, and then takes back all that pass.
    good: np.ndarray = np.ones(len(owners), bool)
    if len(owners) >= _FEW_PICTURES:
        oddity = _oddity(statistics, shifts.mean(axis=0))
        good = oddity <= np.quantile(oddity, _ORDINARY)
        for _ in range(2):
            measured = held_out(good)
            good = np.all(measured <= _limits(measured, fitted(good)), axis=1)
    gate = fitted(good)
    return gate._replace(limits=_limits(held_out(good)[good], gate))


def _shown_flaws(rng: np.random.Generator) -> list[tuple[str, Callable[[np.ndarray], np.ndarray]]]:
    return [
        *(("blurred", partial(flaws.blurred, strength=strength)) for strength in (1, 2, 4)),
        *(("blurred", partial(flaws.shaken, degrees=degrees)) for degrees in (0, 45, 90, 135)),
        *(("blurred", partial(flaws.doubled, down=0, across=across)) for across in (2, 3, 4)),
        ("negative", np.invert),
        *(("turned", partial(flaws.turned, quarters=quarters)) for quarters in (1, 2, 3)),
        ("turned", np.flipud),
        ("turned", np.fliplr),
        ("grainy", partial(flaws.grainy, rng=rng)),
        ("washed out", partial(flaws.overexposed, share=0.3)),
        *(("unevenly lit", partial(flaw, rng=rng)) for flaw in (flaws.shadowed, flaws.glaring)),
        ("cropped", flaws.cropped),
    ]


def _oddity(statistics: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """(samples,): how far each lies towards any flaw or out in texture, with no regard to correlations."""
    offsets = np.nanmean(statistics - _centres(statistics), axis=(1, 2))
    middle, deviation = _spread(offsets)
    scaled, moves = ((x / (deviation + 1e-3)) for x in (offsets - middle, shifts))
    measured = np.column_stack([scaled @ moves.T, np.linalg.norm(scaled[:, :TEXTURE], axis=1)])
    middle, deviation = _spread(measured)
    return ((measured - middle) / (deviation + 1e-6)).max(axis=1)


def _centres(statistics: np.ndarray) -> np.ndarray:
    found = np.sum(~np.isnan(statistics), axis=(0, 1))
    return (np.nansum(statistics, axis=(0, 1)) / np.maximum(found, 1)).astype(np.float32)


def _without_limits(
    statistics: np.ndarray, shifts: np.ndarray, names: tuple[str, ...], people: int
) -> QualityGate:
    """Linear discriminants of flaws that move the statistics by `shifts`. `limits` holds their sizes."""
    centres = _centres(statistics)
    offsets = (statistics - centres)[~np.isnan(statistics[..., 0])]
    whitening = _whitening(offsets, shrinkage=0.05 + 3 / people)
    moves = shifts @ whitening
    sizes = np.linalg.norm(moves, axis=1) + 1e-6
    texture = _whitening(offsets[:, :TEXTURE], shrinkage=0.01 + 0.1 / people)
    directions, limits = moves / sizes[:, None], np.pad(sizes, (0, 2))
    return QualityGate(centres, whitening, texture, directions, np.array(names), limits, np.array(people))


def _whitening(offsets: np.ndarray, shrinkage: float) -> np.ndarray:
    scales = offsets.std(axis=0, dtype=float) + 1e-3
    variances, axes = np.linalg.eigh((offsets / scales).T @ (offsets / scales) / len(offsets))
    return (axes / np.sqrt(variances + shrinkage) / scales[:, None]).astype(np.float32)


def _limits(held_out: np.ndarray, gate: QualityGate) -> np.ndarray:
    middle, deviation = _spread(held_out)
    if len(held_out) < _FEW_PICTURES:
        deviation = np.maximum(held_out.std(axis=0), _LEAST_DEVIATION) * _FEW_PICTURES / len(held_out)
    allowed = np.repeat(_DEVIATIONS, (len(gate.flaws), 1, 1))
    unsure = np.sqrt(1 + _FEW_PEOPLE / gate.people)
    harmless = np.append(np.where(gate.flaws == "negative", _HARMLESS / 2, _HARMLESS), (0, 0))
    return middle + np.maximum(allowed * unsure * deviation, harmless * gate.limits)


def _spread(measured: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the deviation of each column, by medians, which a few flawed pictures do not move."""
    middle = np.median(measured, axis=0)
    return middle, 1.4826 * np.median(np.abs(measured - middle), axis=0)
