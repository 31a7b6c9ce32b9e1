"""What `evaluate` reports for BioHash: who holds which token, and each part beside the fused system."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from revoca_core.protectors.biohash.fusion import combine
from revoca_core.protectors.biohash.hashing import BioHasher, BioHashGallery
from revoca_core.protectors.biohash.projections import distance
from revoca_core.protectors.biohash.sketches import unit_length
from revoca_core.protectors.protector import STOLEN_TOKEN, Enrolled

MEANINGS = {
    "stolen_token": STOLEN_TOKEN,
    "own_token": "A probe is hashed with its true owner's token, as in the paper. This measures the token.",
    "token_only": "The control for own_token: the right token with someone else's picture counts as genuine.",
    "unprotected": "The cosine between features, without BioHash.",
}


class TokenConditions:
    """`other_lengths` hash to further numbers of bits. `each_part` hashes the parts that `hasher` sums."""

    deciding, unit = "stolen_token", 1
    meanings: Mapping[str, str] = MEANINGS

    def __init__(
        self,
        hasher: BioHasher,
        enrolled: Enrolled,
        other_lengths: Sequence[BioHasher],
        each_part: BioHasher | None,
    ) -> None:
        def gallery(of: BioHasher) -> BioHashGallery:
            return of.gallery([of.enrol(*pair) for pair in zip(*enrolled, strict=True)], enrolled.tokens)

        self._hasher, self._layout = hasher, hasher.layout
        self._galleries = {
            "": gallery(hasher),
            **{f"@{other.bits}": gallery(other) for other in other_lengths},
        }
        self._parts = each_part and gallery(each_part)
        self._means = unit_length(np.stack([hasher.mean(vectors) for vectors in enrolled.vectors]))

    def __call__(self, vectors: np.ndarray, owners: np.ndarray) -> dict[str, np.ndarray]:
        features = self._hasher.fuse(vectors)
        scores = {}
        for suffix, gallery in self._galleries.items():
            units = gallery.by_unit(vectors)
            scores[f"stolen_token{suffix}"] = combine(units, axis=1)
            if owners.min() >= 0:  # a stranger has no token
                scores[f"own_token{suffix}"] = _carrying(gallery, features, owners)
                scores[f"token_only{suffix}"] = _token_only(gallery, features, owners)
            if not suffix:
                cosines = unit_length(features).transpose(1, 0, 2) @ self._means.transpose(1, 2, 0)
                scores["unprotected"] = combine((1 + cosines) / 2, axis=0) * 2 - 1
                scores.update(self._by_part(vectors, units))
        return scores

    def _by_part(self, vectors: np.ndarray, units: np.ndarray) -> dict[str, np.ndarray]:
        """Each finger of a probe is one row, compared with the finger at its place on every hand."""
        shape = (len(units), self._layout.fingers, -1, units.shape[-1])
        scores = {}
        if len(self._layout.parts) > 1:
            parts = (self._parts.by_unit(vectors) if self._parts else units).reshape(shape)
            scores = {
                f"{name}.stolen_token": parts[:, :, index] for index, name in enumerate(self._layout.parts)
            }
        if self._layout.fingers > 1:
            fingers = units.reshape(shape)
            scores["finger.stolen_token"] = np.where(
                np.isnan(fingers).all(axis=2), np.nan, combine(fingers, axis=2)
            )
        return scores


def _carrying(gallery: BioHashGallery, features: np.ndarray, holders: np.ndarray) -> np.ndarray:
    """Scores against every template when each probe is hashed with the token of its entry in `holders`."""
    result = np.empty((*features.shape[:2], len(gallery.tokens)), np.float32)
    for holder in np.unique(holders):
        bits = gallery.hasher.hash(features[holders == holder], gallery.tokens[holder])
        result[holders == holder] = 1 - distance(bits[:, None], gallery.bits).transpose(0, 2, 1)
    return combine(gallery.masked(result, ~np.isnan(features[..., 0])), axis=1)


def _token_only(gallery: BioHashGallery, features: np.ndarray, owners: np.ndarray) -> np.ndarray:
    # Half the list away, because neighbours in it are often fingers of one person.
    victims = (owners + len(gallery.tokens) // 2) % len(gallery.tokens)
    scores, rows = _carrying(gallery, features, victims), np.arange(len(owners))
    scores[rows, owners], scores[rows, victims] = scores[rows, victims], scores[rows, owners]
    return scores
