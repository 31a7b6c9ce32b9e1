"""`revoca.load`: a trained run, and the life of its templates."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, cast

from revoca.decisions import Decision, Retake, decide
from revoca.loaded import Loaded, detector_of
from revoca.picture_forms import Pictures, name_of, one_picture, picture_list
from revoca.roster import Roster
from revoca.schemes import DETECTOR, scheme_named, with_templates
from revoca.system import System
from revoca_core import forks
from revoca_core.errors import RevocaError
from revoca_core.files import Place, path_of
from revoca_core.image_sources import Source
from revoca_core.images import read_image
from revoca_core.names import subject_name
from revoca_core.quiet import start_tensorflow
from revoca_core.samples import Layout
from revoca_core.store import Contents, KeyFile, Store
from revoca_core.thresholds import Calibration

if TYPE_CHECKING:
    import keras

    from revoca.audit import Audit
    from revoca.client import Client
    from roi_detector.boxes import Boxes
    from roi_detector.detector import Detector

MOST_PICTURES = 500  # of one enrolment, in which each is compared with all the others


def load(run: Place, *, key_file: KeyFile = None, server: str | None = None, timeout: float = 10.0) -> Run:
    """Opens a run with its master key.

    With `server`, TF Serving at that URL does the encoding, and must answer within `timeout` seconds.
    """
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
        self._roster: Roster | None = None

    def subjects(self) -> list[str]:
        """Who is enrolled, in order of enrolment."""
        return with_templates(self.store.folder).subjects()

    def enroll(
        self, subject: str, images: Pictures, *, replace: bool = False, allow_duplicate: bool = False
    ) -> None:
        """Makes the subject's template from one or more images.

        A scheme that retrains (DSE) takes minutes, and needs files, which must stay where they are.

        Args:
            replace: re-issue the template of a subject who is enrolled.
            allow_duplicate: enrol the images even if they match another subject.

        Raises:
            RefusedError: with the `reason` "nothing_found", "several_found" or "poor_quality" for an image,
                "mixed" if the images disagree with each other, or "duplicate". Nothing is changed.
        """
        self.refuse_research("enroll")
        subject = subject_name(subject)
        pictures = picture_list(images)
        if not pictures:
            raise RevocaError(f"no image of {subject!r} was given; give one or more")
        if len(pictures) > MOST_PICTURES:
            raise RevocaError(f"{len(pictures):,} images of one subject; give at most {MOST_PICTURES:,}")
        with self.store.reading() as contents:
            loaded = self.loaded(contents)
            contents.vault.admit(subject, replace)
        if loaded.system.design.scheme.retrains:
            from revoca.refitting import refit

            refit(self, subject, pictures, replace, allow_duplicate)
        else:
            from revoca.enrolment import enrol

            enrol(self, loaded, subject, pictures, replace, allow_duplicate)

    def verify(self, subject: str, image: Pictures) -> Decision:
        """Whether the image shows this subject."""
        return self.verify_each(subject_name(subject), one_picture(image))[0]

    def verify_each(self, subject: str, images: Pictures) -> list[Decision]:
        """`verify` for several images, which is faster than one at a time."""
        self.refuse_research("verify")
        subject = subject_name(subject)
        pictures = picture_list(images)  # before the vault, for a revocation may come while a pipe is awaited
        with forks.postponed():
            with self.store.reading() as contents:
                loaded, row = self.loaded(contents), contents.row(subject)
                threshold = _calibration(contents).for_claims()
            gallery = loaded.system.protector.gallery([row.template], [self.store.token(row.nonce)])
            return [
                decide(
                    name_of(picture), subject, threshold, found if isinstance(found, Retake) else found.item()
                )
                for picture, found in zip(pictures, loaded.outcomes(pictures, gallery), strict=True)
            ]

    def identify(self, image: Pictures) -> Decision:
        """Which enrolled subject the image shows, if any."""
        return self.identify_each(one_picture(image))[0]

    def identify_each(self, images: Pictures) -> list[Decision]:
        """`identify` for several images, which is faster than one at a time."""
        self.refuse_research("identify")
        pictures = picture_list(images)
        decisions = []
        with forks.postponed():
            with self.store.reading() as contents:
                loaded, roster = self.loaded(contents), self.roster(contents)
                threshold = _calibration(contents).for_search(len(roster.subjects))
            for picture, found in zip(pictures, loaded.outcomes(pictures, roster), strict=True):
                if isinstance(found, Retake):
                    decisions.append(decide(name_of(picture), None, threshold, found))
                else:
                    best = float(found.max(initial=0))
                    subject = roster.subjects[found.argmax()] if best >= threshold else None
                    decisions.append(decide(name_of(picture), subject, threshold, best))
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

        return export(self, path_of(out))

    def rekey(self, key_file: Place) -> str:
        """Puts the run under the master key in `key_file`, made if need be, and returns that key's name."""
        return self.store.rekey(key_file)

    def detect(self, image: Source | Iterable[Source]) -> Boxes:
        """The boxes that the run's detector finds, in pixels of the upright image."""
        photo = read_image(cast(Source, one_picture(image)), "RGB")
        with forks.postponed():
            return self.detector.detect(photo)

    @cached_property
    def detector(self) -> Detector:
        """The detector of a detector run, or of a run that was trained on uncropped photos."""
        with self.store.reading() as contents:
            fingerprint = contents.fingerprint
        return detector_of(self.detector_model(), self._client, fingerprint)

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
            fields = self.store.settings["fields"]
            recipe = scheme.recipes["fast"].as_of(fields).updated(fields)
            layout = Layout(contents.state["layout"]["fingers"], tuple(contents.state["layout"]["parts"]))
            system = System.load(contents.file("model"), scheme, recipe, layout, self.store.token(b"", "run"))
            loaded = self._loaded = Loaded(contents.fingerprint, system, self._client)
        return loaded

    def roster(self, contents: Contents, without: str | None = None) -> Roster:
        """Everybody's names and templates, read again only as far as the vault has changed."""
        protector = self.loaded(contents).system.protector
        roster = self._roster = Roster.read(self.store, contents, protector, self._roster, without)
        return roster

    def refuse_research(self, action: str) -> None:
        if self.store.settings["repeatable"]:
            raise RevocaError(
                f"{self.path}: its secrets follow from its seed, so it only evaluates and cannot {action}; "
                "train without --repeatable"
            )


def calibration_in(contents: Contents) -> Calibration | None:
    stored = contents.state["calibration"]
    return Calibration(**stored) if stored else None


def usable_calibration(contents: Contents) -> Calibration | None:
    """The run's calibration, if it gives `verify` a threshold."""
    calibration = calibration_in(contents)
    return calibration if calibration and calibration.supports(calibration.far) else None


def _calibration(contents: Contents) -> Calibration:
    if calibration := calibration_in(contents):
        return calibration
    raise RevocaError("the run has no thresholds, so it accepts nobody; run `revoca calibrate RUN`")
