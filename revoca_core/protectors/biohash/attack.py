"""What a BioHash template gives away to someone who has its token too."""

from __future__ import annotations

import numpy as np

from revoca_core.protectors.biohash.hashing import BioHasher
from revoca_core.protectors.biohash.sketches import unit_length
from revoca_core.protectors.protector import Enrolled, Leak

_MOST_SUBJECTS = 200


def recovered_features(hasher: BioHasher, enrolled: Enrolled) -> Leak:
    """Sends each template's signs back through its projection, and compares the result with the features."""
    vectors, tokens = enrolled.vectors[:_MOST_SUBJECTS], enrolled.tokens[:_MOST_SUBJECTS]
    gallery = hasher.gallery([hasher.enrol(*pair) for pair in zip(vectors, tokens, strict=True)], tokens)
    features = np.stack([hasher.mean(own) for own in vectors])
    cosines = np.sum(unit_length(gallery.carried_back()) * unit_length(features), axis=-1)[gallery.enrolled]
    return Leak(
        "Likeness of the recovered features to the real ones",
        float(np.mean(cosines)),
        "A template and its token were turned back into the features of its subject. The figure is the mean "
        "cosine with the real features: 0% is a blind guess and 100% an exact copy.",
    )
