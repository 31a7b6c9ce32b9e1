"""The pipeline: picture → finder → encoder → protector. The vault, its last part, belongs to a run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from revoca.pipeline.decisions import POOR_QUALITY, Retake
from revoca.pipeline.reading import read_samples, read_with_retakes
from revoca_core.data.samples import Samples
from revoca_core.encoders.encoder import Encoder, encode_samples
from revoca_core.finders.finder import Finder
from revoca_core.images.pictures import Picture
from revoca_core.protectors.protector import Gallery, Protector
from revoca_core.quality.gate import ADVICE
from revoca_core.quality.texture import TextureGate

UNFAMILIAR = Retake(POOR_QUALITY, ADVICE["unfamiliar"])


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

    def vectors_by_subject(self, samples: Samples, owners: np.ndarray) -> list[np.ndarray]:
        order = np.argsort(owners, kind="stable")
        return np.split(self.vectors(samples)[order], np.cumsum(np.bincount(owners))[:-1])

    def templates(self, samples: Samples, owners: np.ndarray, tokens: Sequence[bytes]) -> list[bytes]:
        """`owners` are the samples' places among `tokens`."""
        enrolled = self.vectors_by_subject(samples, owners)
        return [self.protector.enrol(vectors, token) for vectors, token in zip(enrolled, tokens, strict=True)]

    def trial_tokens(self, count: int) -> list[bytes]:
        """Tokens for measuring and never for storing. They are the same at every call."""
        return [self.protector.run_token + b"%d" % number for number in range(count)]

    def trial_gallery(self, samples: Samples, owners: np.ndarray) -> Gallery:
        """A template of each owner, under `trial_tokens`."""
        tokens = self.trial_tokens(owners.max() + 1)
        return self.protector.gallery(self.templates(samples, owners, tokens), tokens)

    def scores(self, samples: Samples, *galleries: Gallery) -> np.ndarray:
        """(samples, subjects of each gallery in turn), and 0 for a sample that is not `familiar`."""

        def of(chunk: Samples) -> np.ndarray:
            vectors = self.vectors(chunk)
            return (
                np.hstack([gallery.score(vectors) for gallery in galleries]) * self.familiar(chunk)[:, None]
            )

        return np.concatenate([of(chunk) for chunk in samples.chunks()])

    def probe_scores(self, samples: Samples, *galleries: Gallery) -> np.ndarray:
        """`scores` for `verify` and `identify`, which a served pipeline asks its server for."""
        return self.scores(samples, *galleries)

    def outcomes(self, pictures: Sequence[Picture], *galleries: Gallery) -> Iterator[np.ndarray | Retake]:
        """For each probe in turn its scores, (subjects,), or why it must be taken again."""
        samples, retakes = read_with_retakes(self.finder, pictures)
        chunks = samples[samples.usable].chunks()
        scored = (outcome for chunk in chunks for outcome in self._outcomes(chunk, galleries))
        return (retakes.get(index) or next(scored) for index in range(len(pictures)))

    def _outcomes(self, samples: Samples, galleries: Sequence[Gallery]) -> list[np.ndarray | Retake]:
        scores = self.probe_scores(samples, *galleries)
        # An unfamiliar picture scores 0 throughout, and so may a stranger.
        familiar = np.asarray(scores.any(axis=1))
        if not familiar.all():
            familiar[~familiar] = self.familiar(samples[~familiar])
        return [row if known else UNFAMILIAR for row, known in zip(scores, familiar, strict=True)]
