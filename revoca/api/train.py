"""`revoca.train` and `revoca.init`, which make a run."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from revoca.api.run import Run, load
from revoca.enrolment.methods import method_of
from revoca.pipeline.protectors import with_protector_settings
from revoca.pipeline.schemes import DETECTOR, VECTORS, scheme_named
from revoca.pipeline.splitting import Data
from revoca.runs.keyless_run import HEADER, KeylessRun, is_taken, vault_at
from revoca.runs.sealed_run import KeyFile
from revoca.training.start_or_resume import TrainingJob
from revoca_core.errors import InputError
from revoca_core.nn import devices
from revoca_core.paths import Place
from revoca_core.recipe import Recipe
from revoca_core.storage.vault import Vault
from revoca_core.wording import option


def train(
    scheme: str,
    data: Data | Sequence[Place],
    out: Place,
    *,
    recipe: str | Recipe = "fast",
    seed: int = 0,
    repeatable: bool = False,
    resume: bool = False,
    shots: int | str | None = None,
    split: str | None = None,
    detector: Place | None = None,
    strangers: Any = None,
    find_faces: bool = False,
    models: Place | None = None,
    key_file: KeyFile = None,
    **fields: Any,
) -> Run | None:
    """Trains "dse" or "fdfnet" on a folder of subjects, or "roi" on one or more YOLO data.yaml files.

    "face" trains nothing, and enrols a folder of subjects. "vectors" enrols a .npz file, or a dict, with the
    arrays "vectors", "subjects" and optionally "names". Its `strangers` take the same form.

    `recipe` is a name or a recipe, and further keywords replace its fields. `protector` is a name, a class or
    an object, and its settings are keywords too. The other arguments are the flags of `revoca train`.
    Returns the run, or None on a worker that is not the chief.
    """
    sources: list[Any] = [data] if isinstance(data, str | bytes | os.PathLike | Mapping) else list(data)
    name = recipe if isinstance(recipe, str) else "custom"
    job = TrainingJob(vault_at(out), scheme, name, seed, repeatable, resume, key_file)
    if scheme == DETECTOR:
        from revoca.training.detector_training import train_detector
        from roi_detector.recipe import RECIPES

        if find_faces or (shots, split, detector, strangers, models) != (None,) * 5:
            others = ", ".join(
                map(option, ("shots", "split", "detector", "strangers", "find_faces", "models"))
            )
            raise InputError(f"{others} do not apply to roi; leave them out")
        train_detector(job, sources, job.as_begun(_recipe(RECIPES, recipe, fields)))
    else:
        chosen = scheme_named(scheme)
        if len(sources) != 1:
            raise InputError(f"{option('data')}: {scheme} trains on one data set; got {len(sources)}")
        protocol = {"shots": None if shots is None else str(shots), "split": split or chosen.split}
        if chosen.training is None:
            if detector:
                raise InputError(f"{scheme} has its own finder; leave out {option('detector')}")
            if scheme == VECTORS and (models or find_faces):
                raise InputError(
                    f"{scheme} takes no faces; leave out {option('models')} and {option('find_faces')}"
                )
            _ready_run(job, recipe, fields, models, sources[0], protocol, strangers)
            return load(out, key_file=key_file)
        from revoca.training.scheme_training import train_scheme
        from revoca_core.faces import finder

        if models and not find_faces:
            raise InputError(
                f"{option('models')} goes with {option('find_faces', True)}; give both, or neither"
            )
        settings = job.as_begun(_recipe(chosen.training.recipes(), recipe, fields))
        faces = partial(finder.find_faces, models) if find_faces else None
        train_scheme(
            job, chosen, method_of(chosen), settings, sources[0], protocol, detector, strangers, faces
        )
    return load(out, key_file=key_file) if devices.is_chief() else None


def init(
    run: Place,
    *,
    models: Place | None = None,
    strangers: Place | None = None,
    key_file: KeyFile = None,
    **fields: Any,
) -> Run:
    """Makes an empty run for faces, which is ready to enrol at once.

    Args:
        run: The new run's folder, or the postgresql:// address of a database without one.
        models: A folder with the two model files. By default it is REVOCA_MODELS, or they are downloaded.
        strangers: Photos of other people, to set the thresholds by in place of the shipped ones.
        key_file: The master key's file, as for `load`. The key is made if there is none.
        fields: Those of `FaceRecipe`, such as `protector`, or `encoder` for an ONNX file of your own.

    Raises:
        InputError: The folder is taken, or a model file is missing or is another one.
        UnavailableError: The models cannot be downloaded.
    """
    if is_taken(vault := vault_at(run)) and not _is_unfinished_face_run(vault):
        raise InputError(f"{vault.location}: exists already; name a new place")
    job = TrainingJob(vault, "face", "fast", seed=0, repeatable=False, resume=True, key_file=key_file)
    _ready_run(
        job, "fast", fields, models, None, {"shots": None, "split": scheme_named("face").split}, strangers
    )
    return load(run, key_file=key_file)


def _is_unfinished_face_run(vault: Vault) -> bool:
    return (
        bool(vault.files.names(HEADER))
        and (run := KeylessRun(vault)).kind == "face"
        and not run.is_finished()
    )


def _ready_run(
    job: TrainingJob, recipe: str | Recipe, fields: Mapping[str, Any], models: Place | None, *rest: Any
) -> None:
    from revoca.enrolment import ready_encoders
    from revoca.enrolment.ready_runs import create_ready_run
    from revoca_core.faces import recipe as faces
    from revoca_core.vectors import recipe as vectors

    chosen = _recipe((vectors if job.kind == VECTORS else faces).RECIPES, recipe, fields)
    if job.kind == VECTORS:
        centre = chosen.centre and not job.repeatable
        create_ready_run(job, chosen, partial(ready_encoders.for_vectors, centre=centre), *rest)
    else:
        create_ready_run(job, chosen, lambda _: ready_encoders.for_faces(chosen, models), *rest)


def _recipe(recipes: Mapping[str, Any], recipe: str | Recipe, fields: Mapping[str, Any]) -> Any:
    if isinstance(recipe, str) and recipe not in recipes:
        raise InputError(
            f"{option('recipe')}: there is no {recipe!r} for this model; choose from {', '.join(recipes)}"
        )
    chosen = recipes[recipe] if isinstance(recipe, str) else recipe
    return chosen.updated(with_protector_settings(chosen.as_json(), fields))
