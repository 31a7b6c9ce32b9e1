"""The encoders that come ready, each with what a new run needs beside it."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import cast

import numpy as np

from revoca.admission.score_levels import ScoreLevels
from revoca.admission.subjects_as_strangers import under_another_name
from revoca.pipeline.pipeline import Pipeline
from revoca_core.data.samples import Samples
from revoca_core.data.splits import Split
from revoca_core.encoders.encoder import Encoder
from revoca_core.encoders.onnx_encoder import InputScaling, OnnxEncoder
from revoca_core.faces import sface
from revoca_core.faces.finder import find_faces
from revoca_core.faces.gate import FaceGate
from revoca_core.faces.model_files import SFACE, read_model
from revoca_core.faces.recipe import FaceRecipe
from revoca_core.faces.sface_conversion import convert_sface
from revoca_core.faces.shipped import shipped_population, shipped_thresholds
from revoca_core.finders.finder import Finder
from revoca_core.metrics.site_thresholds import SiteThresholds
from revoca_core.paths import Place
from revoca_core.protectors.population import Population, common_part
from revoca_core.protectors.protector import Protector
from revoca_core.quality.gate import Gate
from revoca_core.storage.arrays import bytes_array
from revoca_core.vectors.parts import NoGate, VectorEncoder, VectorFinder
from revoca_core.vectors.reading import VectorSample

_SURELY_ONE_PERSON = 0.6  # a cosine of SFace's that hardly one impostor in a million reaches


@dataclass(frozen=True)
class ReadyEncoder:
    """`population` is None unless it ships with Revoca."""

    finder: Finder
    encoder: Encoder
    gate: Gate
    population: Population | None = None

    def shipped(self, protector: Protector) -> tuple[SiteThresholds | None, ScoreLevels | None]:
        return None, None

    def trusted(self, pipeline: Pipeline, samples: Samples, owners: np.ndarray) -> np.ndarray:
        """(samples,) bool: which of the subjects' own samples may set the thresholds."""
        return ~under_another_name(pipeline.vectors(samples), owners)


@dataclass(frozen=True)
class _Faces(ReadyEncoder):
    gate: FaceGate

    def shipped(self, protector: Protector) -> tuple[SiteThresholds | None, ScoreLevels | None]:
        if not (self.population and protector.follows_cosine):
            return None, None
        thresholds, levels = shipped_thresholds(protector)
        return thresholds, ScoreLevels(**levels)

    def trusted(self, pipeline: Pipeline, samples: Samples, owners: np.ndarray) -> np.ndarray:
        """Not the poor pictures, nor those that SFace takes for another subject's."""
        vectors, kept = pipeline.vectors(samples), samples.usable.copy()
        kept[list(self.gate.objections(samples, owners, vectors))] = False
        if kept.any():
            seen = self.gate.as_sface_sees(samples[kept], vectors[kept])
            kept[kept] = ~under_another_name(seen, owners[kept], _SURELY_ONE_PERSON)
        return kept


def for_faces(recipe: FaceRecipe, models: Place | None) -> ReadyEncoder:
    """SFace judges the pictures' quality even where another network encodes them."""
    scaling = InputScaling(recipe.input_mean, recipe.input_std, recipe.input_order)
    own = OnnxEncoder.from_file(recipe.encoder, scaling) if recipe.encoder else None
    finder = find_faces(models, own.shape if own else sface.SHAPE)
    converted = convert_sface(read_model(SFACE, models))
    gate = FaceGate.load((sface.SHIPPED / "sface_gate.npz").read_bytes())
    if own:
        return _Faces(finder, own, dataclasses.replace(gate, judge=bytes_array(converted)))
    return _Faces(finder, sface.sface_encoder(converted), gate, shipped_population())


def for_vectors(split: Split, centre: bool) -> ReadyEncoder:
    vectors = np.stack([cast(VectorSample, sample).vector for sample in split.enrolment])
    common = common_part(vectors, len(split.dataset.subjects)) if centre else None
    return ReadyEncoder(VectorFinder(vectors.shape[1]), VectorEncoder(vectors.shape[1], common), NoGate())
