"""What `evaluate` reports for a hash: who holds which token, and each part beside the fused system."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from revoca_core.protectors.hashing.hasher import Hasher, HashGallery
from revoca_core.protectors.measuring import STOLEN_TOKEN, UNPROTECTED, Enrolled
from revoca_core.protectors.units import CosineGallery, features_of, mean_features

MEANINGS = {
    "stolen_token": STOLEN_TOKEN,
    "own_token": "A probe is hashed with its true owner's token, as in the paper. This measures the token.",
    "token_only": "The control for own_token: the right token with someone else's picture counts as genuine.",
    "unprotected": UNPROTECTED,
}


class TokenConditions:
    """`other_lengths` hash to further numbers of bits. `each_part` hashes the parts that `hasher` sums."""

    deciding, unit = "stolen_token", 1
    meanings: Mapping[str, str] = MEANINGS

    def __init__(
        self,
        hasher: Hasher,
        enrolled: Enrolled,
        other_lengths: Mapping[int, Hasher],
        each_part: Hasher | None,
    ) -> None:
        def gallery(of: Hasher) -> HashGallery:
            return of.gallery([of.enrol(*pair) for pair in zip(*enrolled, strict=True)], enrolled.tokens)

        self._hasher, self._layout = hasher, hasher.layout
        self._galleries = {
            "": gallery(hasher),
            **{f"@{bits}": gallery(other) for bits, other in other_lengths.items()},
        }
        self._parts = each_part and gallery(each_part)
        self._plain = CosineGallery(self._layout, [mean_features(self._layout, v) for v in enrolled.vectors])

    def __call__(self, vectors: np.ndarray, owners: np.ndarray) -> dict[str, np.ndarray]:
        features = features_of(self._layout, vectors)
        scores = {}
        for suffix, gallery in self._galleries.items():
            units = gallery.by_unit(vectors)
            scores[f"stolen_token{suffix}"] = self._hasher.combine(units, axis=1)
            if owners.min() >= 0:  # a stranger has no token
                scores[f"own_token{suffix}"] = _carrying(gallery, features, owners)
                scores[f"token_only{suffix}"] = _token_only(gallery, features, owners)
            if not suffix:
                scores["unprotected"] = self._plain.score(vectors)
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
                np.isnan(fingers).all(axis=2), np.nan, self._hasher.combine(fingers, axis=2)
            )
        return scores


def _carrying(gallery: HashGallery, features: np.ndarray, holders: np.ndarray) -> np.ndarray:
    """Scores against every template when each probe is hashed with the token of its entry in `holders`."""
    result = np.empty((*features.shape[:2], len(gallery.tokens)), np.float32)
    for holder in np.unique(holders):
        hashes = gallery.hasher.hash(features[holders == holder], gallery.tokens[holder])
        similarities = gallery.hasher.transform.similarity(hashes[:, None], gallery.hashes)
        result[holders == holder] = similarities.transpose(0, 2, 1)
    return gallery.hasher.combine(gallery.masked(result, ~np.isnan(features[..., 0])), axis=1)


def _token_only(gallery: HashGallery, features: np.ndarray, owners: np.ndarray) -> np.ndarray:
    # Half the list away, because neighbours in it are often fingers of one person.
    victims = (owners + len(gallery.tokens) // 2) % len(gallery.tokens)
    scores, rows = _carrying(gallery, features, victims), np.arange(len(owners))
    scores[rows, owners], scores[rows, victims] = scores[rows, victims], scores[rows, owners]
    return scores
