"""What a BioHash template gives away to someone who has its token too."""

from __future__ import annotations

import numpy as np

from revoca_core.protectors.biohash.hashing import BioHasher
from revoca_core.protectors.protector import Enrolled, Leak

_MOST_SUBJECTS = 200


def recovered_features(hasher: BioHasher, enrolled: Enrolled) -> Leak:
    """Sends each template's signs back through its projection, and compares the result with the features."""
    cosines = []
    for vectors, token in list(zip(*enrolled, strict=True))[:_MOST_SUBJECTS]:
        features = hasher.mean(vectors)
        signs = 2.0 * np.unpackbits(hasher.hash(features[None], token)[0], axis=-1) - 1
        for unit in np.flatnonzero(~np.isnan(features[:, 0])).tolist():
            guess = hasher.projections.matrix(hasher.keys([token], unit)[0]) @ signs[unit]
            cosines.append(guess @ features[unit] / np.linalg.norm(guess) / np.linalg.norm(features[unit]))
    return Leak(
        "Likeness of the recovered features to the real ones",
        float(np.mean(cosines)),
        "A template and its token were turned back into the features of the finger. The figure is the mean "
        "cosine with the real features: 0% is a blind guess and 100% an exact copy.",
    )
