"""`revoca.load`: a trained run, and the life of its templates."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from revoca.reader import Pictures, Reader, name_of, one_picture, picture_list
from revoca.schemes import DETECTOR, scheme_named, with_templates
from revoca.system import System
from revoca_core.errors import RevocaError
from revoca_core.files import Place
from revoca_core.image_sources import Source
from revoca_core.images import read_image
from revoca_core.names import may_be_picture, quoted, subject_name
from revoca_core.quiet import start_tensorflow
from revoca_core.samples import Layout, Samples
from revoca_core.scheme import Gallery
from revoca_core.store import Contents, KeyFile, Row, Store
from revoca_core.thresholds import Calibration

if TYPE_CHECKING:
    import keras

    from revoca.audit import Audit
    from revoca.client import Client
    from roi_detector.boxes import Boxes
    from roi_detector.detector import Detector


@dataclass(frozen=True)
class Decision:
    """The answer for one image. It is true only if `accepted`.

    `subject` is who was claimed, or for `identify` who was found, and None for nobody.
    """

    image: str
    subject: str | None
    score: float
    threshold: float
    accepted: bool

    def __bool__(self) -> bool:
        return self.accepted


@dataclass(frozen=True)
class Loaded:
    """The model in force at one moment, ready to score."""

    fingerprint: str
    system: System
    client: Client | None

    @cached_property
    def reader(self) -> Reader:
        design = self.system.design
        detector = _detector(design.detector, self.client, self.fingerprint) if design.detector else None
        return Reader(design.layout, design.recipe, detector)

    def scores(self, samples: Samples, gallery: Gallery) -> np.ndarray:
        if self.client is None:
            return self.system.scores(samples, gallery)
        served = self.client.scores(self.system.design.scheme.name, self.fingerprint, samples, gallery)
        return served * self.system.likeness.familiar(samples)[:, None]


def load(run: Place, *, key_file: KeyFile = None, server: str | None = None, timeout: float = 10.0) -> Run:
    """Opens a run with its master key.

    With `server`, TF Serving at that URL does the encoding, and must answer within `timeout` seconds.
    """
    if isinstance(run, str) and may_be_picture(run) and not os.path.lexists(run):
        raise RevocaError(f"{quoted(run)}: not a run; name a folder that training wrote")
    store = Store(run, key_file)
    if server is None:
        return Run(store, None)
    from revoca.client import Client

    return Run(store, Client(server, timeout))


class Run:
    """Every call reads the vault afresh, so what other processes change takes effect at once.

    An image is a path, encoded bytes, an array, a PIL image, a file object or a data URL. For a run of
    ready-cropped parts it may be a dict of them. `images` is one image, or any iterable of images.
    """

    def __init__(self, store: Store, client: Client | None) -> None:
        self.store, self.path, self._client = store, store.path, client
        self._loaded: Loaded | None = None
        self._gallery: tuple[tuple[bytes | None, str], list[str], Gallery] | None = None

    def subjects(self) -> list[str]:
        """Who is enrolled, in order of enrolment."""
        return with_templates(self.store.folder).subjects()

    def enroll(self, subject: str, images: Pictures, *, replace: bool = False) -> None:
        """Makes the subject's template from one or more images. `replace` re-issues one that exists.

        A scheme that retrains (DSE) takes minutes, and needs files, which must stay where they are.
        """
        self.refuse_research("enroll")
        subject = subject_name(subject)
        pictures = picture_list(images)
        if not pictures:
            raise RevocaError(f"no image of {subject!r} was given; give one or more")
        with self.store.reading() as contents:
            loaded = self.loaded(contents)
            contents.vault.admit(subject, replace)
        system, samples = loaded.system, loaded.reader.read(pictures)
        if odd := [name_of(pictures[index]) for index in np.flatnonzero(~system.likeness.familiar(samples))]:
            raise RevocaError(
                f"{', '.join(odd)}: unlike the pictures that the run was trained on; use others"
            )
        if system.design.scheme.retrains:
            from revoca.refitting import refit

            refit(self, subject, pictures, replace)
            return
        nonce = self.store.nonce(subject)
        (template,) = system.templates(samples, np.zeros(len(samples), int), [self.store.token(nonce)])
        with self.store.writing() as contents:
            contents.vault.admit(subject, replace)
            contents.put([Row(subject, nonce, template)])

    def verify(self, subject: str, image: Pictures) -> Decision:
        """Whether the image shows this subject."""
        return self.verify_each(subject_name(subject), one_picture(image))[0]

    def verify_each(self, subject: str, images: Pictures) -> list[Decision]:
        """`verify` for several images, which is faster than one at a time."""
        self.refuse_research("verify")
        subject = subject_name(subject)
        pictures = picture_list(images)  # before the vault, for a revocation may come while a pipe is awaited
        with self.store.reading() as contents:
            loaded, row = self.loaded(contents), contents.row(subject)
            threshold = _calibration(contents).for_claims()
        gallery = loaded.system.protector.gallery([row.template], [self.store.token(row.nonce)])
        scores = loaded.scores(loaded.reader.read(pictures), gallery)[:, 0].tolist() if pictures else []
        return [
            Decision(name_of(image), subject, score, threshold, score >= threshold)
            for image, score in zip(pictures, scores, strict=True)
        ]

    def identify(self, image: Pictures) -> Decision:
        """Which enrolled subject the image shows, if any."""
        return self.identify_each(one_picture(image))[0]

    def identify_each(self, images: Pictures) -> list[Decision]:
        """`identify` for several images, which is faster than one at a time."""
        self.refuse_research("identify")
        pictures = picture_list(images)
        with self.store.reading() as contents:
            loaded, (subjects, gallery) = self.loaded(contents), self.gallery(contents)
            threshold = _calibration(contents).for_search(len(subjects))
        decisions: list[Decision] = []
        for chunk in loaded.reader.read(pictures).chunks():
            for scores in loaded.scores(chunk, gallery):
                best = float(scores.max(initial=0))
                found = subjects[scores.argmax()] if best >= threshold else None
                decisions.append(
                    Decision(name_of(pictures[len(decisions)]), found, best, threshold, found is not None)
                )
        return decisions

    def revoke(self, *subjects: str, everybody: bool = False) -> list[str]:
        """Erases these subjects' templates, or everybody's, and returns the names."""
        return with_templates(self.store.folder).revoke(None if everybody else subjects)

    def calibrate(
        self,
        far: float | None = None,
        strangers: Place | None = None,
        search_rate: float | None = None,
    ) -> Calibration:
        """Sets the thresholds: `far` false accepts a claim, and `search_rate` false matches a search."""
        from revoca.recalibration import recalibrate

        return recalibrate(self, far, strangers, search_rate)

    def audit(
        self, strangers: Place | None = None, out: Place | None = None, data: Place | None = None
    ) -> Audit:
        """Measures the run's protection, writes audit.html and audit.json, and returns the findings."""
        from revoca.audit import audit

        return audit(self, strangers, out, data)

    def export(self, out: Place) -> list[Path]:
        """Writes a numbered SavedModel for each of the run's models. They are as secret as the key."""
        self.refuse_research("export")
        start_tensorflow()
        from revoca.export import export

        return export(self, Path(out))

    def rekey(self, key_file: Place) -> str:
        """Puts the run under the master key in `key_file`, made if need be, and returns that key's name."""
        return self.store.rekey(key_file)

    def detect(self, image: Source | Iterable[Source]) -> Boxes:
        """The boxes that the run's detector finds, in pixels of the upright image."""
        return self.detector.detect(read_image(cast(Source, one_picture(image)), "RGB"))

    @cached_property
    def detector(self) -> Detector:
        """The detector of a detector run, or of a run that was trained on uncropped photos."""
        with self.store.reading() as contents:
            fingerprint = contents.fingerprint
        return _detector(self.detector_model(), self._client, fingerprint)

    def keras_model(self) -> keras.Model:
        """The encoder, from pixels to vectors, or a detector run's Faster R-CNN. Its weights are secret."""
        if self.store.folder.kind == DETECTOR:
            from roi_detector.stored import load_network

            return load_network(self.detector_model())
        with self.store.reading() as contents:
            system = self.loaded(contents).system
        return system.model()

    # What follows serves the rest of the package.

    def detector_model(self) -> bytes:
        with self.store.reading() as contents:
            if self.store.folder.kind == DETECTOR:
                return contents.file("model")
            if model := self.loaded(contents).system.design.detector:
                return model
        raise RevocaError(f"{self.path}: has no detector; name a roi run, or one trained with --detector")

    def loaded(self, contents: Contents) -> Loaded:
        """The model that `contents` has in force, read again only if it has changed."""
        loaded = self._loaded
        if loaded is None or loaded.fingerprint != contents.fingerprint:
            scheme = scheme_named(with_templates(self.store.folder).kind)
            recipe = scheme.recipes["fast"].updated(self.store.settings["fields"])
            layout = Layout(contents.state["layout"]["fingers"], tuple(contents.state["layout"]["parts"]))
            system = System.load(contents.file("model"), scheme, recipe, layout, self.store.token(b"", "run"))
            loaded = self._loaded = Loaded(contents.fingerprint, system, self._client)
        return loaded

    def gallery(self, contents: Contents) -> tuple[list[str], Gallery]:
        """Everybody's names and templates, read again only if the vault has changed."""
        kept, revision = self._gallery, (contents.vault.value("revision"), contents.fingerprint)
        if kept is None or kept[0] != revision:
            rows = contents.rows()
            tokens = [self.store.token(row.nonce) for row in rows]
            gallery = self.loaded(contents).system.protector.gallery([row.template for row in rows], tokens)
            kept = self._gallery = revision, [row.subject for row in rows], gallery
        return kept[1:]

    def refuse_research(self, action: str) -> None:
        if self.store.settings["repeatable"]:
            raise RevocaError(
                f"{self.path}: its secrets follow from its seed, so it only evaluates and cannot {action}; "
                "train without --repeatable"
            )


def calibration_in(contents: Contents) -> Calibration | None:
    stored = contents.state["calibration"]
    return Calibration(**stored) if stored else None


def _calibration(contents: Contents) -> Calibration:
    if calibration := calibration_in(contents):
        return calibration
    raise RevocaError("the run has no thresholds, so it accepts nobody; run `revoca calibrate RUN`")


def _detector(model: bytes, client: Client | None, fingerprint: str) -> Detector:
    from roi_detector.stored import load_detector

    return load_detector(model, partial(client.locate, fingerprint) if client else None)
