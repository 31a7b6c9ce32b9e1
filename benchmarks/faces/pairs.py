"""LFW's 6,000 pairs in their ten folds: all people, the centre face, and nothing refused."""

from __future__ import annotations

import dataclasses
from pathlib import Path

import numpy as np
from harness import table

from faces.photos import Photos
from revoca_core.protectors.units import unit_length

FOLDS = 10
TOKENS = 5


def measure(photos: Photos) -> None:
    def path(name: str, number: str) -> Path:
        return photos.data / f"lfw/photos/{name}/{name}_{int(number):04}.jpg"

    lines = [line.split() for line in (photos.data / "lfw/pairs.txt").read_text().splitlines()[1:]]
    same = np.array([len(line) == 3 for line in lines])
    pairs = [(path(*line[:2]), path(line[-2] if len(line) == 4 else line[0], line[-1])) for line in lines]
    paths, places = np.unique(pairs, return_inverse=True)
    finder = dataclasses.replace(photos.pipeline.finder, centre_face=True)
    centred = dataclasses.replace(photos)
    centred.pipeline = pipeline = dataclasses.replace(photos.pipeline, finder=finder)
    vectors = centred.vectors("pairs", {"": list(paths)})[places.reshape(-1, 2)]

    def protected(draw: int) -> np.ndarray:
        protector = dataclasses.replace(pipeline.protector, run_token=b"%d" % draw)
        tokens = [b"%d %d" % (draw, number) for number in range(len(pairs))]
        return np.array(
            [
                protector.gallery([protector.enrol(pair[:1], token)], [token]).score(pair[1:]).item()
                for pair, token in zip(vectors, tokens, strict=True)
            ]
        )

    cosines = np.nan_to_num(unit_length(vectors[:, :, 0]).prod(axis=1).sum(axis=1))
    draws = [_accuracy(protected(draw), same) for draw in range(TOKENS)]
    table(
        ["LFW's pairs", "Accuracy"],
        [
            ["Cosine, unprotected", f"{_accuracy(cosines, same):.2%}"],
            [
                f"BioHash, token stolen, {TOKENS} draws",
                f"{np.mean(draws):.2%} ({min(draws):.2%} to {max(draws):.2%})",
            ],
            ["Photos with no face found", int(np.isnan(vectors[..., 0]).sum())],
        ],
    )


def _accuracy(scores: np.ndarray, same: np.ndarray) -> float:
    """Each fold is judged at the threshold that is best for the nine others."""
    levels = np.unique(scores)
    right = ((scores >= levels[:, None]) == same).reshape(len(levels), FOLDS, -1).mean(axis=2)
    best = (right.sum(axis=1, keepdims=True) - right).argmax(axis=0)
    return float(right[best, np.arange(FOLDS)].mean())
