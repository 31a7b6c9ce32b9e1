"""The quality gate for faces, which judges pictures by what SFace makes of them.

SFace sends faces that share a flaw in one direction, and gives a face that it cannot read a short vector. A
template's risk is the score that strangers with some flaw can expect against it, less a credit for length.
"""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

import cv2
import numpy as np

from revoca_core.data.samples import Samples
from revoca_core.faces.sface import SHAPE, sface_encoder
from revoca_core.storage.arrays import dump_arrays, load_arrays

# By the names that a stored gate gives its flaws.
ADVICE = {
    "blurred": "blurred or too small; focus, hold still, and come nearer",
    "grainy": "grainy, striped or too compressed; give it more light, and save it at full quality",
    "badly lit": "too dark, too bright, glaring or lit from one side; light the face evenly, from the front",
    "covered": "partly covered or turned away; look at the camera, without sunglasses, a mask or a cap",
    "unlike a face": "hardly like a face; hold the camera level, and save the picture with its own tones",
}
_DEVIATIONS = 3
_CREDIT_FOR_LENGTH = 0.03


@dataclass(frozen=True)
class FaceGate:
    """Statistics of SFace's unit vectors over many people, for each of `flaws`.

    means: (flaws, 128). spreads: (flaws, few, 128), the main axes of each flaw's variance, scaled by their
    deviations. residuals: (flaws,), the variance in any other direction. clean: (128,), the mean without a
    flaw. limits: the most risk of a template, and of any one of its pictures. judge: SFace, for a run with
    another encoder.
    """

    flaws: np.ndarray
    means: np.ndarray
    spreads: np.ndarray
    residuals: np.ndarray
    clean: np.ndarray
    limits: np.ndarray
    judge: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, np.uint8))

    def objections(self, samples: Samples, owners: np.ndarray, vectors: np.ndarray) -> dict[int, str]:
        """An owner's worst pictures are refused, until the rest make a safe template."""
        usable = np.flatnonzero(samples.usable)
        seen = self.as_sface_sees(samples[usable], vectors[usable])
        risks, refused = np.array([self.risk(vector[None]) for vector in seen]), []
        for owner in np.unique(owners[usable]):
            kept = sorted(np.flatnonzero(owners[usable] == owner), key=risks.__getitem__)
            while kept and not (
                risks[kept[-1]] <= self.limits[1] and self.risk(seen[kept]) <= self.limits[0]
            ):
                refused.append(kept.pop())
        return {int(usable[row]): ADVICE[self._flaw_of(seen[row])] for row in refused}

    def as_sface_sees(self, samples: Samples, vectors: np.ndarray) -> np.ndarray:
        """(samples, 128), from usable samples and their `vectors` by the run's encoder."""
        if not self.judge.size:
            return vectors[:, 0]
        faces = np.array([cv2.resize(face, SHAPE[:2]) for face in samples.pixels[:, 0]], np.uint8)
        return sface_encoder(self.judge.tobytes()).encode(faces)

    def risk(self, vectors: np.ndarray) -> float:
        """That of the template from these vectors, (pictures, 128)."""
        template = vectors.mean(axis=0) / np.linalg.norm(vectors.mean(axis=0))
        deviations = np.sqrt(np.square(self.spreads @ template).sum(axis=1) + self.residuals)
        reached = self.means @ template + _DEVIATIONS * deviations
        return float(reached.max() - _CREDIT_FOR_LENGTH * np.linalg.norm(vectors, axis=1).mean())

    def dump(self) -> bytes:
        return dump_arrays({field.name: getattr(self, field.name) for field in dataclasses.fields(self)})

    @classmethod
    def load(cls, data: bytes) -> FaceGate:
        return cls(**load_arrays(data))

    def _flaw_of(self, vector: np.ndarray) -> str:
        shifts = self.means - self.clean
        along = shifts @ (vector / np.linalg.norm(vector) - self.clean) / np.linalg.norm(shifts, axis=1)
        return str(self.flaws[along.argmax()])
