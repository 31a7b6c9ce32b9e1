"""`revoca.train`: from a folder of images to a run."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import json
import logging
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias


from revoca import installing
from revoca.calibration import Strangers
from revoca.locking import exclusive
from revoca.reader import Reader, photo_layout
from revoca.run import Run, load
from revoca.schemes import DETECTOR, scheme_named
from revoca.system import Design
from revoca_core import devices
from revoca_core.checkpoints import Checkpoints
from revoca_core.datasets import scan
from revoca_core.errors import RevocaError
from revoca_core.folder import HEADER
from revoca_core.images import read_all, read_image
from revoca_core.quiet import start_tensorflow
from revoca_core.recipe import Recipe
from revoca_core.samples import WHOLE, Layout
from revoca_core.scheme import Scheme, SchemeRecipe, TrainingSet
from revoca_core.splits import Split, owners_of
from revoca_core.splits import split as split_dataset
from revoca_core.store import KeyFile, Row, Store
from revoca_core.thresholds import FAR

if TYPE_CHECKING:
    from revoca_core.training import Trainer

log = logging.getLogger("revoca")

Folder: TypeAlias = str | os.PathLike[str]


def train(
    scheme: str,
    data: Folder | Sequence[Folder],
    out: Folder,
    *,
    recipe: str | Recipe = "fast",
    seed: int = 0,
    repeatable: bool = False,
    resume: bool = False,
    shots: int | str | None = None,
    split: str | None = None,
    detector: Folder | None = None,
    strangers: Folder | None = None,
    key_file: KeyFile = None,
    **fields: Any,
) -> Run | None:
    """Trains "dse" or "fdfnet" on a folder of subjects, or "roi" on one or more YOLO data.yaml files.

    `recipe` is a name or a recipe, and further keywords replace its fields. The other arguments are the
    flags of `revoca train`. Returns the run, or None on a worker that is not the chief.
    """
    if not 0 <= seed < 2**32:
        raise RevocaError(f"--seed must be from 0 to {2**32 - 1}; got {seed}")
    sources = [data] if isinstance(data, str | os.PathLike) else list(data)
    job = _Job(Path(out).absolute(), scheme, recipe if isinstance(recipe, str) else "custom", seed, repeatable, resume, key_file)
    job.check_out()
    if scheme == DETECTOR:
        from roi_detector.recipe import RECIPES

        if (shots, split, detector, strangers) != (None,) * 4:
            raise RevocaError("--shots, --split, --detector and --strangers do not apply to roi; leave them out")
        _train_detector(job, sources, _recipe(RECIPES, recipe, fields))
    else:
        chosen = scheme_named(scheme)
        if len(sources) != 1:
            raise RevocaError(f"--data: {scheme} trains on one folder; got {len(sources)}")
        settings = _recipe(chosen.recipes, recipe, fields)
        protocol = {"shots": None if shots is None else str(shots), "split": split or chosen.split}
        _train_scheme(job, chosen, settings, sources[0], protocol, detector, strangers)
    return load(out, key_file=key_file) if devices.is_chief() else None


def split_for(scheme: Scheme, folder: Folder, protocol: Mapping[str, Any], seed: int) -> Split:
    """The folder's samples under a run's protocol: its "shots" and its "split"."""
    shots, order = protocol["shots"], protocol["split"]
    if shots not in (None, "all") and not (shots.isdecimal() and int(shots) > 0):
        raise RevocaError(f"--shots must be a number from 1, or all; got {shots}")
    if order not in ("random", "first"):
        raise RevocaError(f"--split must be random or first; got {order}")
    dataset = scan(folder)
    if len(dataset.subjects) < 2:
        raise RevocaError(f"{folder}: holds one subject, {dataset.subjects[0]!r}; name a folder of two or more")
    count = scheme.shots if shots is None else (lambda n: n) if shots == "all" else lambda n: int(shots)
    return split_dataset(dataset, count, order, seed)


@dataclass(frozen=True)
class _Job:
    out: Path
    kind: str
    recipe_name: str
    seed: int
    repeatable: bool
    resume: bool
    key_file: KeyFile

    def check_out(self) -> None:
        if not devices.is_chief() or (self.resume and (self.out / HEADER).exists()):
            return
        if self.out.exists() and (not self.out.is_dir() or any(not p.name.startswith(".") for p in self.out.iterdir())):
            raise RevocaError(f"{self.out}: exists already; choose another --out, or --resume an unfinished run")

    def trainer(self) -> Trainer:
        start_tensorflow()
        import tensorflow as tf

        from revoca_core.training import Trainer

        if self.repeatable and tf.config.list_physical_devices("GPU"):
            tf.config.experimental.enable_op_determinism()
        return Trainer(self.seed)

    @contextlib.contextmanager
    def store(self, trainer: Trainer, recipe: Recipe, **more: Any) -> Iterator[tuple[Store, Checkpoints]]:
        """The new run, or the unfinished one with the same settings. `trainer` gets its checkpoints."""
        own = {"kind": self.kind, "recipe": self.recipe_name, "seed": self.seed, "repeatable": self.repeatable}
        settings = json.loads(json.dumps({**own, **more, "fields": recipe.as_json()}))
        if self.resume and (self.out / HEADER).exists():
            store = Store(self.out, self.key_file)
            old, new = ({**s["fields"], **s, "fields": None} for s in (store.settings, settings))
            if changed := [name for name in new if old.get(name) != new[name]]:
                raise RevocaError(f"--resume: {self.out} began with another {', '.join(changed)}; repeat its command")
        else:
            store = Store.create(self.out, settings, self.key_file)
        with exclusive(store):
            if store.is_trained():
                raise RevocaError(f"--resume: {self.out} has finished training; use it, or choose another --out")
            trainer.checkpoints = checkpoints = Checkpoints(store.path, store.secret)
            yield store, checkpoints
            checkpoints.clear()


def _recipe(recipes: Mapping[str, Any], recipe: str | Recipe, fields: Mapping[str, Any]) -> Any:
    if isinstance(recipe, str) and recipe not in recipes:
        raise RevocaError(f"--recipe: there is no {recipe!r} for this model; choose from {', '.join(recipes)}")
    return (recipes[recipe] if isinstance(recipe, str) else recipe).updated(fields)


def _remember_data(checkpoints: Checkpoints, digests: Sequence[Any]) -> None:
    digest = hashlib.sha256(json.dumps(digests).encode()).digest()
    if checkpoints.read("data") not in (b"", digest):
        raise RevocaError("--resume: the data has changed since training began; put it back, or start a new run")
    checkpoints.write("data", digest)


def _train_scheme(
    job: _Job,
    scheme: Scheme,
    recipe: SchemeRecipe,
    folder: Folder,
    protocol: Mapping[str, Any],
    detector: Folder | None,
    strangers: Folder | None,
) -> None:
    split = split_for(scheme, folder, protocol, job.seed)
    parts = split.dataset.parts
    if (detector or parts != (WHOLE,)) and not scheme.takes_parts:
        raise RevocaError(f"{scheme.name} takes one cropped image a sample, with no --detector and no part folders")
    if detector and parts != (WHOLE,):
        raise RevocaError(f"{folder}: holds parts that are cropped already; leave out --detector")
    log.info("%s", split.summary())
    reader, finder = _reader(job, recipe, split, detector)
    # Probes are read too, so that a bad file is found now and not after training.
    samples = reader.read([sample.files for sample in split.dataset.samples], strict=False)
    usable = samples.present.any(axis=1)
    if not usable.all():
        log.warning("%9s photos in which too little was found: they do not enrol, and fail as probes", sum(~usable))
    enrolment = list(itertools.compress(split.dataset.samples, usable & split.enrols))
    samples = samples[usable & split.enrols]
    subjects, owners = owners_of(enrolment)
    if lost := set(split.dataset.subjects) - set(subjects):
        raise RevocaError(f"too little was found in every enrolment photo of {sorted(lost)}; replace or remove them")

    trainer = job.trainer()
    if not devices.is_chief():
        data = TrainingSet(samples, owners, [b""] * len(subjects), reader.layout, job.seed)
        trainer.fit(scheme.task(recipe, data, trainer.from_chief), recipe)
        return
    unseen = Strangers.read(strangers, reader, set(split.digests)) if strangers else None
    with job.store(trainer, recipe, **protocol) as (store, checkpoints):
        _remember_data(checkpoints, split.contents())
        nonces = checkpoints.read("nonces") or json.dumps([store.nonce(name).hex() for name in subjects]).encode()
        checkpoints.write("nonces", nonces)
        groups = itertools.groupby(enrolment, lambda sample: sample.subject)
        rows = [
            Row(name, bytes.fromhex(nonce), b"", installing.remember(list(group)) if scheme.retrains else b"")
            for nonce, (name, group) in zip(json.loads(nonces), groups, strict=True)
        ]
        design = Design(scheme, recipe, reader.layout, store.token(b"", "run"), finder)
        data = TrainingSet(samples, owners, [store.token(row.nonce) for row in rows], reader.layout, job.seed)
        far = FAR if unseen or (recipe.calibrate and not job.repeatable) else None
        fitted = installing.fit(design, data, rows, trainer, unseen, far)
        installing.write_history(store, fitted.history)
        with store.writing(first=True) as contents:
            fitted.install(contents)
            contents.update({"split": split.dump()})


def _reader(job: _Job, recipe: SchemeRecipe, split: Split, detector: Folder | None) -> tuple[Reader, bytes]:
    """How the samples are read, and the detector's model, which only the chief can unseal."""
    if not detector:
        return Reader(Layout(1, split.dataset.parts), recipe.size), b""
    from revoca.finding import load_detector

    own = load(detector, key_file=job.key_file).detector_model() if devices.is_chief() else b""
    model = job.trainer().bytes_from_chief(own)
    finder = load_detector(model)
    layout = photo_layout(finder, [sample.files[WHOLE] for sample in split.enrolment])
    log.info("%9s finger(s) a photo, with the parts %s", layout.fingers, ", ".join(layout.parts))
    return Reader(layout, recipe.size, finder), model


def _train_detector(job: _Job, files: Sequence[Folder], recipe: Any) -> None:
    from revoca.finding import yolo_digests
    from roi_detector.yolo import read_yolo

    sets = [read_yolo(file) for file in files]
    for labelled in sets:
        log.info("%s", labelled.summary())
    read_all(lambda photo: read_image(photo.path).size, [p for s in sets for p in (*s.train, *s.held_out)])
    trainer = job.trainer()
    from revoca_core.models import dump_model
    from roi_detector.fit import fit_detector

    if not devices.is_chief():
        fit_detector(sets, recipe, trainer)
        return
    digests = yolo_digests(sets)
    with job.store(trainer, recipe) as (store, checkpoints):
        _remember_data(checkpoints, digests)
        begun = time.monotonic()
        model = dump_model(fit_detector(sets, recipe, trainer))
        installing.write_history(store, installing.history_of(trainer, {"training": time.monotonic() - begun}))
        used = dict(zip((str(Path(file).absolute()) for file in files), digests, strict=True))
        with store.writing(first=True) as contents:
            contents.update({"model": model, "split": json.dumps(used).encode()})
