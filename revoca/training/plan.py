"""How a run's encoder is trained, and the pipeline that one training gives."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from revoca.pipeline.pipeline import Pipeline, population_of
from revoca.pipeline.protectors import for_run, protector_of
from revoca.runs.open_run import OpenRun
from revoca_core.data.training_set import TrainingSet
from revoca_core.encoders.encoder import Encoder
from revoca_core.encoders.litert import LiteRtEncoder
from revoca_core.errors import UnsupportedError
from revoca_core.finders.finder import Finder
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
        layout = self.finder.layout
        population = partial(population_of, encoder, layout, data.samples, len(data.tokens))
        protector = for_run(protector_of(self.recipe), layout, encoder.length, self.run_token, population)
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
