"""`revoca.train`: from a folder of images to a run."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from revoca.api.run import Run, load
from revoca.enrolment.methods import method_of
from revoca.pipeline.schemes import DETECTOR, scheme_named
from revoca.runs.keyless_run import vault_at
from revoca.runs.sealed_run import KeyFile
from revoca.training.plan import training_of
from revoca.training.scheme_training import train_scheme
from revoca.training.start_or_resume import TrainingJob
from revoca_core.errors import InputError
from revoca_core.nn import devices
from revoca_core.paths import Place
from revoca_core.recipe import Recipe
from revoca_core.wording import option


def train(
    scheme: str,
    data: Place | Sequence[Place],
    out: Place,
    *,
    recipe: str | Recipe = "fast",
    seed: int = 0,
    repeatable: bool = False,
    resume: bool = False,
    shots: int | str | None = None,
    split: str | None = None,
    detector: Place | None = None,
    strangers: Place | None = None,
    key_file: KeyFile = None,
    **fields: Any,
) -> Run | None:
    """Trains "dse" or "fdfnet" on a folder of subjects, or "roi" on one or more YOLO data.yaml files.

    `recipe` is a name or a recipe, and further keywords replace its fields. The other arguments are the
    flags of `revoca train`. Returns the run, or None on a worker that is not the chief.
    """
    sources = [data] if isinstance(data, str | bytes | os.PathLike) else list(data)
    name = recipe if isinstance(recipe, str) else "custom"
    job = TrainingJob(vault_at(out), scheme, name, seed, repeatable, resume, key_file)
    if scheme == DETECTOR:
        from revoca.training.detector_training import train_detector
        from roi_detector.recipe import RECIPES

        if (shots, split, detector, strangers) != (None,) * 4:
            others = ", ".join(map(option, ("shots", "split", "detector", "strangers")))
            raise InputError(f"{others} do not apply to roi; leave them out")
        train_detector(job, sources, job.as_begun(_recipe(RECIPES, recipe, fields)))
    else:
        chosen = scheme_named(scheme)
        if len(sources) != 1:
            raise InputError(f"{option('data')}: {scheme} trains on one folder; got {len(sources)}")
        protocol = {"shots": None if shots is None else str(shots), "split": split or chosen.split}
        settings = job.as_begun(_recipe(training_of(chosen).recipes(), recipe, fields))
        train_scheme(job, chosen, method_of(chosen), settings, sources[0], protocol, detector, strangers)
    return load(out, key_file=key_file) if devices.is_chief() else None


def _recipe(recipes: Mapping[str, Any], recipe: str | Recipe, fields: Mapping[str, Any]) -> Any:
    if isinstance(recipe, str) and recipe not in recipes:
        raise InputError(
            f"{option('recipe')}: there is no {recipe!r} for this model; choose from {', '.join(recipes)}"
        )
    return (recipes[recipe] if isinstance(recipe, str) else recipe).updated(fields)
