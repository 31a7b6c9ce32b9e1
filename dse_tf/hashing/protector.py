"""DSE's hash behind the interface of a protector."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dse_tf.hashing.codes import HashGallery, template_of
from revoca_core.errors import UnsupportedError
from revoca_core.protectors.measuring import Conditions, Encode, Enrolled, Leak
from revoca_core.protectors.protector import Ask, Protector, ServingGraph
from revoca_core.wording import field, option


@dataclass(frozen=True, kw_only=True)
class CodeHash(Protector):
    """The network has learnt each subject's code, so a template needs the token alone.

    Vectors are (samples, 1, crops, bits + 1): each crop's logits, and its confidence if `weighted` or else 1.
    """

    bits: int
    crops: int
    weighted: bool

    def enrol(self, vectors: np.ndarray, token: bytes) -> bytes:
        return template_of(token, self.bits)

    def gallery(self, templates: Sequence[bytes], tokens: Sequence[bytes]) -> HashGallery:
        return HashGallery(templates)

    def compare(self, presented: bytes, stored: bytes) -> float:
        return float(presented == stored)

    def conditions(self, enrolled: Enrolled, bits: Sequence[int]) -> Conditions:
        from dse_tf.hashing.conditions import Scenarios

        if bits:
            raise UnsupportedError(
                f"{option('bits')}: a DSE network learns codes of one length; train it again with other "
                + field("bits")
            )
        return Scenarios(enrolled.tokens, self.bits, self.crops, self.weighted)

    def attack(self, enrolled: Enrolled, encode: Encode, photos: np.ndarray) -> Leak:
        from dse_tf.hashing.attack import recovered_codes

        return recovered_codes(enrolled.tokens, self.bits, encode, photos)

    def serving_graph(self) -> ServingGraph:
        from dse_tf.hashing.graph import serving_graph

        return serving_graph(self.bits, self.crops)

    def score_served(self, gallery: HashGallery, ask: Ask, present: np.ndarray) -> np.ndarray:
        return gallery.score_served(ask, present)
