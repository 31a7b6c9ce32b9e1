"""How a run's encoder is trained, and the pipeline that one training gives."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from revoca.pipeline.parts import protector_named
from revoca.pipeline.pipeline import Pipeline
from revoca.runs.open_run import OpenRun
from revoca_core.data.training_set import TrainingSet
from revoca_core.encoders.encoder import Encoder
from revoca_core.encoders.litert import LiteRtEncoder
from revoca_core.errors import InputError, UnsupportedError
from revoca_core.finders.finder import Finder
from revoca_core.protectors.protector import Protector
from revoca_core.quality.texture import TextureGate
from revoca_core.scheme import EncoderTraining, Scheme
from revoca_core.wording import option

if TYPE_CHECKING:
    import keras

    from revoca_core.nn.recipe import EncoderRecipe
    from revoca_core.nn.trainer import Trainer


@dataclass(frozen=True)
class TrainingPlan:
    """What stays the same when a run is trained again."""

    training: EncoderTraining
    recipe: EncoderRecipe
    finder: Finder
    run_token: bytes

    @classmethod
    def of(cls, run: OpenRun, finder: Finder) -> TrainingPlan:
        training = training_of(run.scheme)
        recipe = type(training.recipes()["fast"]).from_json(run.settings["fields"])
        return cls(training, recipe, finder, run.run_token)

    def train(
        self, data: TrainingSet, texture: TextureGate, trainer: Trainer, stage: str = "model"
    ) -> tuple[Pipeline, keras.Model]:
        """The pipeline, and the Keras model that its encoder was converted from."""
        encoder, model = self._train_encoder(data, trainer, stage)
        kind, settings = protector_of(self.recipe)
        protector = kind(
            layout=self.finder.layout, length=encoder.length, run_token=self.run_token, **settings
        )
        return Pipeline(self.finder, encoder, protector, texture), model

    def _train_encoder(self, data: TrainingSet, trainer: Trainer, stage: str) -> tuple[Encoder, keras.Model]:
        from revoca_core.nn.conversion import convert_encoder

        recipe = self.recipe
        trained = trainer.fit(self.training.task(recipe, data, trainer.from_chief), recipe, stage)
        model = self.training.encoder(recipe, trained, data.samples.pixels[data.samples.present])
        return LiteRtEncoder(convert_encoder(model), model.output_shape[-1], recipe.classifies), model


def training_of(scheme: Scheme) -> EncoderTraining:
    if scheme.training is None:
        raise UnsupportedError(
            f"the encoder of {scheme.name} is not trained; calibrate it with {option('strangers')}"
        )
    return scheme.training


def protector_of(recipe: Any) -> tuple[type[Protector], dict[str, Any]]:
    """The class that the recipe names, and those of its settings that the recipe has."""
    kind = protector_named(recipe.protector)
    settings = {name: getattr(recipe, name) for name in kind.setting_names() if hasattr(recipe, name)}
    try:
        inspect.signature(kind).bind(layout=None, length=None, run_token=None, **settings)
    except TypeError as error:
        raise InputError(f"the protector {recipe.protector} does not go with this recipe: {error}") from None
    return kind, settings
