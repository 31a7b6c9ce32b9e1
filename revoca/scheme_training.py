"""Trains a scheme on a folder of subjects, and enrols them."""

from __future__ import annotations

import dataclasses
import hashlib
import itertools
import json
import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from revoca import installing
from revoca.guard import Guard
from revoca.history import write_history
from revoca.job import Job
from revoca.levels import Levels
from revoca.protocol import split_for
from revoca.reader import Reader, photo_layout
from revoca.run import load
from revoca.screening import copied_files, first_gate, screen, without_good_pictures
from revoca.sources import remember
from revoca.strangers import Strangers
from revoca.system import Design
from revoca_core import devices
from revoca_core.checkpoints import Checkpoints
from revoca_core.errors import RevocaError, some_of
from revoca_core.files import Place
from revoca_core.images import check_images
from revoca_core.samples import WHOLE, Layout
from revoca_core.scheme import Scheme, SchemeRecipe
from revoca_core.splits import Split
from revoca_core.store import Row, Store
from revoca_core.thresholds import FAR

log = logging.getLogger("revoca")


def train_scheme(
    job: Job,
    scheme: Scheme,
    recipe: SchemeRecipe,
    folder: Place,
    protocol: Mapping[str, Any],
    detector: Place | None,
    strangers: Place | None,
) -> None:
    split = split_for(scheme, folder, protocol, job.seed)
    parts = split.dataset.parts
    if (detector or parts != (WHOLE,)) and not scheme.takes_parts:
        raise RevocaError(
            f"{scheme.name} takes one cropped image a sample, with no --detector and no part folders"
        )
    if detector and parts != (WHOLE,):
        raise RevocaError(f"{folder}: holds parts that are cropped already; leave out --detector")
    log.info("%s", split.summary())
    check_images(path for sample in split.dataset.samples for path in sample.files.values())
    reader, finder = _reader(job, recipe, split, detector)
    subjects = split.dataset.subjects
    samples, without_tokens = installing.training_set(
        reader, split.enrolment, [b""] * len(subjects), job.seed
    )
    unseen = Strangers.read(strangers, reader, set(split.digests), subjects) if strangers else None
    # A repeatable run accepts nobody, and enrols every sample, as the papers do.
    gate = None if job.repeatable else first_gate(without_tokens, unseen)
    good = screen(gate, samples, without_tokens, copied_files(split)) if gate else np.ones(len(samples), bool)
    if not good.any():
        raise RevocaError(f"{folder}: every picture is unlike the strangers'; take both in the same way")
    trainer = job.trainer()
    good = trainer.from_chief(good)
    refused = [sample.key for sample in itertools.compress(samples, ~good)]
    if lost := without_good_pictures(samples, good):
        log.warning("Not enrolled, for want of a good picture: %s", ", ".join(lost))
    if scheme.retrains:  # the network is the template, so it must not see the others
        samples, without_tokens = list(itertools.compress(samples, good)), without_tokens.only(good)
        good = good[good]

    def work(store: Store, checkpoints: Checkpoints) -> None:
        if refused and scheme.retrains and not checkpoints.read("kept-screened"):
            checkpoints.clear()  # what format 1 began has learnt from the refused samples
        checkpoints.keep("screened", lambda: b"yes")
        groups = {name: list(group) for name, group in itertools.groupby(samples, lambda s: s.subject)}
        nonces = checkpoints.keep(
            "nonces", lambda: json.dumps([store.nonce(s).hex() for s in groups]).encode()
        )
        rows = [
            Row(name, bytes.fromhex(nonce), b"", remember(group) if scheme.retrains else b"")
            for nonce, (name, group) in zip(json.loads(nonces), groups.items(), strict=True)
        ]
        design = Design(scheme, recipe, reader.layout, store.token(b"", "run"), finder)
        data = dataclasses.replace(without_tokens, tokens=[store.token(row.nonce) for row in rows])
        trainer.checkpoints = checkpoints
        far = FAR if unseen or (recipe.calibrate and not job.repeatable) else None
        fitted = installing.fit(design, data, rows, trainer, unseen, far, good)
        if fitted.locked_out:
            log.warning(
                "The network rejects %s even on their enrolment photos; train again with more --epochs",
                some_of([repr(name) for name in fitted.locked_out], 5),
            )
        write_history(store.path, fitted.history)
        guard = gate and Guard(gate, Levels.of(fitted.system, data.samples[good], data.owners[good]))
        with store.writing(first=True) as contents:
            fitted.install(contents)
            contents.update({"split": split.dump()}, refused=refused)
            if guard:
                guard.put(contents)
        store.upgrade()

    def assist() -> None:
        trainer.fit(scheme.task(recipe, without_tokens, trainer.from_chief), recipe)

    inputs = [split.contents(), hashlib.sha256(finder).hexdigest(), unseen and unseen.digests]
    job.carry_out(trainer, work, assist, recipe, inputs, **protocol)


def _reader(job: Job, recipe: SchemeRecipe, split: Split, detector: Place | None) -> tuple[Reader, bytes]:
    """How the samples are read, and the detector's model, which only the chief can unseal."""
    if not detector:
        return Reader(Layout(1, split.dataset.parts), recipe), b""
    from roi_detector.stored import load_detector

    own = load(detector, key_file=job.key_file).detector_model() if devices.is_chief() else b""
    model = job.trainer().bytes_from_chief(own)
    finder = load_detector(model)
    layout = photo_layout(finder, [sample.files[WHOLE] for sample in split.enrolment])
    log.info("%9s finger(s) a photo, with the parts %s", layout.fingers, ", ".join(layout.parts))
    return Reader(layout, recipe, finder), model
