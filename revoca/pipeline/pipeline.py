"""The pipeline: picture → finder → encoder → protector. The vault, its last part, belongs to a run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from revoca.pipeline.decisions import POOR_QUALITY, Retake
from revoca.pipeline.reading import read_samples, read_with_retakes
from revoca_core.data.samples import Layout, Samples
from revoca_core.encoders.encoder import Encoder, encode_samples
from revoca_core.finders.finder import Finder
from revoca_core.images.pictures import Picture
from revoca_core.protectors.measuring import Enrolled, Gallery
from revoca_core.protectors.population import Population
from revoca_core.protectors.protector import Protector
from revoca_core.protectors.units import features_of
from revoca_core.quality.gate import ADVICE
from revoca_core.quality.texture import TextureGate

_UNFAMILIAR = Retake(POOR_QUALITY, ADVICE["unfamiliar"])

_Outcome = TypeVar("_Outcome")


@dataclass(frozen=True)
class Pipeline:
    """The `texture` test stops pictures of other things, which a finder of crops takes on trust."""

    finder: Finder
    encoder: Encoder
    protector: Protector
    texture: TextureGate | None = None

    def read(self, pictures: Iterable[Picture]) -> Samples:
        return read_samples(self.finder, pictures)

    def familiar(self, samples: Samples) -> np.ndarray:
        """(samples,) bool: which are usable, and pass the texture test if there is one."""
        return self.texture.accepts(samples) if self.texture else samples.usable

    def vectors(self, samples: Samples) -> np.ndarray:
        return encode_samples(self.encoder, samples)

    def templates(self, samples: Samples, owners: np.ndarray, tokens: Sequence[bytes]) -> list[bytes]:
        """`owners` are the samples' places among `tokens`."""
        enrolled = by_owner(self.vectors(samples), owners)
        return [self.protector.enrol(vectors, token) for vectors, token in zip(enrolled, tokens, strict=True)]

    def trial_tokens(self, count: int) -> list[bytes]:
        """Tokens for measuring and never for storing. They are the same at every call."""
        return [self.protector.run_token + b"%d" % number for number in range(count)]

    def calibration_gallery(self, samples: Samples, owners: np.ndarray) -> Gallery:
        """The protector's, with each owner enrolled under one of the `trial_tokens`."""
        enrolled = by_owner(self.vectors(samples), owners)
        return self.protector.calibration_gallery(Enrolled(enrolled, self.trial_tokens(len(enrolled))))

    def scores(self, samples: Samples, gallery: Gallery) -> np.ndarray:
        """(samples, subjects), and 0 for a sample that is not `familiar`."""
        return np.concatenate(
            [gallery.score(self.vectors(chunk)) * self.familiar(chunk)[:, None] for chunk in samples.chunks()]
        )

    def probe_scores(self, samples: Samples, gallery: Gallery) -> np.ndarray:
        """`scores` of familiar samples, which a served pipeline asks its server for."""
        return gallery.score(self.vectors(samples))

    def outcomes(
        self, pictures: Sequence[Picture], judge: Callable[[Samples], Iterable[_Outcome]]
    ) -> Iterator[_Outcome | Retake]:
        """For each probe in turn what `judge` makes of it, or why it must be taken again."""
        samples, retakes = self.read_familiar(pictures)
        kept = samples[np.array([index not in retakes for index in range(len(samples))], bool)]
        judged = (outcome for chunk in kept.chunks() for outcome in judge(chunk))
        return (retakes.get(index) or next(judged) for index in range(len(pictures)))

    def read_familiar(self, pictures: Sequence[Picture]) -> tuple[Samples, dict[int, Retake]]:
        """The pictures as samples, and by its index the reason for each that is not `familiar`."""
        samples, retakes = read_with_retakes(self.finder, pictures)
        familiar = (known for chunk in samples.chunks() for known in self.familiar(chunk))
        return samples, {
            index: retakes.get(index, _UNFAMILIAR) for index, ok in enumerate(familiar) if not ok
        }


def by_owner(vectors: np.ndarray, owners: np.ndarray) -> list[np.ndarray]:
    return np.split(vectors[np.argsort(owners, kind="stable")], np.cumsum(np.bincount(owners))[:-1])


def population_of(encoder: Encoder, layout: Layout, samples: Samples, people: int) -> Population:
    return Population.fit(features_of(layout, encode_samples(encoder, samples)), people)
