"""A trained scheme: how it is fitted, kept as bytes, and put to work."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from revoca_core.arrays import dump_arrays, load_arrays
from revoca_core.encoder import Encoder
from revoca_core.likeness import Likeness
from revoca_core.quiet import start_tensorflow
from revoca_core.samples import Layout, Samples
from revoca_core.scheme import Gallery, Protector, Scheme, SchemeRecipe, TrainingSet

if TYPE_CHECKING:
    import keras

    from revoca_core.training import Trainer


@dataclass(frozen=True)
class Design:
    """What stays the same when a run is trained again."""

    scheme: Scheme
    recipe: SchemeRecipe
    layout: Layout
    run_token: bytes
    detector: bytes = b""  # what finds the regions, if pictures are uncropped


@dataclass(frozen=True)
class System:
    """The encoder is kept twice: as the Keras model, and `converted` from it for LiteRT, which runs it."""

    design: Design
    keras_model: np.ndarray
    converted: bytes
    length: int  # of the vectors' last axis
    likeness: Likeness

    @classmethod
    def fit(
        cls, design: Design, data: TrainingSet, likeness: Likeness, trainer: Trainer, stage: str = "model"
    ) -> System:
        from revoca_core.lite import convert_encoder
        from revoca_core.models import dump_model

        scheme, recipe = design.scheme, design.recipe
        trained = trainer.fit(scheme.task(recipe, data, trainer.from_chief), recipe, stage)
        encoder = scheme.encoder(recipe, trained, data.samples.pixels[data.samples.present])
        kept = np.frombuffer(dump_model(encoder), np.uint8)
        return cls(design, kept, convert_encoder(encoder), encoder.output_shape[-1], likeness)

    def dump(self) -> bytes:
        converted, detector = (
            np.frombuffer(data, np.uint8) for data in (self.converted, self.design.detector)
        )
        return dump_arrays([self.keras_model, converted, detector, np.array(self.length), *self.likeness])

    @classmethod
    def load(
        cls, data: bytes, scheme: Scheme, recipe: SchemeRecipe, layout: Layout, run_token: bytes
    ) -> System:
        keras_model, converted, detector, length, *likeness = load_arrays(data)
        design = Design(scheme, recipe, layout, run_token, detector.tobytes())
        return cls(design, keras_model, converted.tobytes(), int(length), Likeness(*likeness))

    def model(self) -> keras.Model:
        start_tensorflow()
        from revoca_core.models import load_model

        self.design.scheme.register_layers()
        return load_model(self.keras_model.tobytes())

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.converted)

    @cached_property
    def protector(self) -> Protector:
        design = self.design
        return design.scheme.protector(design.recipe, design.layout, self.length, design.run_token)

    def enrolment_vectors(
        self, samples: Samples, owners: np.ndarray, subjects: int
    ) -> list[np.ndarray | None]:
        """What the protector enrols each subject from."""
        if self.design.scheme.retrains:
            return [None] * subjects
        order = np.argsort(owners, kind="stable")
        return list(
            np.split(self.encoder(samples)[order], np.cumsum(np.bincount(owners, minlength=subjects))[:-1])
        )

    def templates(self, samples: Samples, owners: np.ndarray, tokens: Sequence[bytes]) -> list[bytes]:
        enrolled = self.enrolment_vectors(samples, owners, len(tokens))
        return [self.protector.enrol(vectors, token) for vectors, token in zip(enrolled, tokens, strict=True)]

    def trial_tokens(self, count: int) -> list[bytes]:
        """Tokens for measuring and never for storing. They are the same at every call."""
        return [self.design.run_token + b"%d" % number for number in range(count)]

    def trial_gallery(self, samples: Samples, owners: np.ndarray) -> Gallery:
        """A template of each owner, under `trial_tokens`."""
        tokens = self.trial_tokens(owners.max() + 1)
        return self.protector.gallery(self.templates(samples, owners, tokens), tokens)

    def scores(self, samples: Samples, gallery: Gallery) -> np.ndarray:
        """(samples, subjects), as `verify` and `identify` see them: 0 for an unfamiliar picture."""
        chunks = [
            gallery.score(self.encoder(chunk)) * self.likeness.familiar(chunk)[:, None]
            for chunk in samples.chunks()
        ]
        return np.concatenate(chunks)
