"""`revoca.load`, and the public face of a run."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from revoca.admission.request import EnrolmentRequest
from revoca.enrolment.methods import method_of
from revoca.pipeline.decisions import Decision
from revoca.pipeline.schemes import DETECTOR, VECTORS
from revoca.runs import verification
from revoca.runs.keyless_run import vault_at
from revoca.runs.open_run import OpenRun
from revoca.runs.sealed_run import KeyFile
from revoca_core.crypto.token_files import new_token, read_token
from revoca_core.errors import InputError
from revoca_core.images.pictures import Picture, Pictures, one_picture, picture_list
from revoca_core.images.reading import read_image
from revoca_core.images.sources import Source
from revoca_core.metrics.thresholds import Calibration
from revoca_core.names import subject_name
from revoca_core.paths import Place, path_of
from revoca_core.process import forks

if TYPE_CHECKING:
    import keras

    from revoca.pipeline.splitting import Data
    from revoca.report.audit_page import Audit
    from revoca_core.faces.detector import FaceDetector
    from revoca_core.finders.boxes import Boxes
    from roi_detector.detector import Detector

MOST_PICTURES = 500  # of one enrolment, in which each is compared with all the others


def load(run: Place, *, key_file: KeyFile = None, server: str | None = None, timeout: float = 10.0) -> Run:
    """Opens a run with its master key.

    Args:
        run: The run's folder.
        key_file: The master key's file. By default it is REVOCA_KEY_FILE, or the one that training made.
        server: The URL of a TF Serving that encodes the probes.
        timeout: The seconds within which the server must answer.

    Raises:
        InputError: The folder holds no run.
        MasterKeyError: The key is missing, or is another one.
    """
    if server is None:
        return Run(OpenRun(vault_at(run), key_file))
    from revoca.tf_serving.client import Client
    from revoca.tf_serving.served_run import ServedRun

    return Run(ServedRun(vault_at(run), key_file, Client(server, timeout)))


class Run:
    """Every call reads the vault afresh, so what other processes change takes effect at once.

    An image is a path, encoded bytes, an array, a PIL image, a file object or a data URL. For a run of
    ready-cropped parts it may be a dict of them. `images` is one image, or any iterable of images.
    A run of vectors takes arrays or .npy files in their place, each with one vector or with one in each row.

    Any call may raise `TamperedError` or `UnavailableError`, and one that takes images `ImageError`.
    """

    def __init__(self, opened: OpenRun) -> None:
        self._opened, self.path = opened, opened.path

    def subjects(self) -> list[str]:
        """Who is enrolled, in order of enrolment."""
        return self._opened.subjects()

    def enroll(
        self,
        subject: str,
        images: Pictures,
        *,
        replace: bool = False,
        allow_duplicate: bool = False,
        token_out: Place | None = None,
        bits: int | None = None,
    ) -> None:
        """Makes the subject's template from one or more images.

        A scheme that retrains (DSE) takes minutes, and needs files, which must stay where they are.

        Args:
            replace: Re-issue the template of a subject who is enrolled.
            allow_duplicate: Enrol the images even if they match another subject.
            token_out: A new file for a random token, which the subject keeps and `verify` needs.
            bits: The length of this subject's code, in a run of commitments.

        Raises:
            AlreadyEnrolledError: The name is taken, and `replace` is false.
            RefusedError: With the `reason` "nothing_found", "several_found" or "poor_quality" for an image,
                "mixed" if the images disagree with each other, or "duplicate". Nothing is changed.
        """
        self._opened.require_own_secrets("enroll")
        subject = subject_name(subject)
        pictures = self._pictures(images)
        if not pictures:
            raise InputError(f"no image of {subject!r} was given; give one or more")
        if len(pictures) > MOST_PICTURES:
            raise InputError(f"{len(pictures):,} images of one subject; give at most {MOST_PICTURES:,}")
        method = method_of(self._opened.scheme)
        with contextlib.nullcontext() if token_out is None else new_token(token_out, self.path) as token:
            method.enrol(
                self._opened, EnrolmentRequest(subject, pictures, replace, allow_duplicate, token, bits)
            )

    def verify(self, subject: str, image: Pictures, *, token: Place | bytes | None = None) -> Decision:
        """Whether the image shows this subject.

        Args:
            token: The file that `token_out` named at enrolment, or its content. A wrong one is rejected.

        Raises:
            InputError: The subject holds a token and none is given, or the other way round.
            NotEnrolledError: Nobody is enrolled under the name.
            NotCalibratedError: The run has no threshold.
        """
        return self.verify_each(subject_name(subject), self._one_picture(image), token=token)[0]

    def verify_each(
        self, subject: str, images: Pictures, *, token: Place | bytes | None = None
    ) -> list[Decision]:
        """`verify` for several images, which is faster than one at a time."""
        self._opened.require_own_secrets("verify")
        # The images are received before the vault is read, for a revocation may come while a pipe is awaited.
        subject, pictures = subject_name(subject), self._pictures(images)
        return verification.verify(
            self._opened, subject, pictures, None if token is None else read_token(token)
        )

    def identify(self, image: Pictures) -> Decision:
        """Which enrolled subject the image shows, if any. Those who hold their token are never found.

        Raises:
            NotCalibratedError: The run has no threshold for a search of so many subjects.
            UnsupportedError: The run holds commitments.
        """
        return self.identify_each(self._one_picture(image))[0]

    def identify_each(self, images: Pictures) -> list[Decision]:
        """`identify` for several images, which is faster than one at a time."""
        self._opened.require_own_secrets("identify")
        return verification.identify(self._opened, self._pictures(images))

    def revoke(self, *subjects: str, everybody: bool = False) -> list[str]:
        """Erases these subjects' templates, or everybody's, and returns the names.

        Raises:
            NotEnrolledError: One of the names is not enrolled. Nothing is changed.
        """
        return self._opened.revoke(None if everybody else subjects)

    def calibrate(
        self, far: float | None = None, strangers: Any = None, search_rate: float | None = None
    ) -> Calibration:
        """Sets the thresholds: `far` false accepts a claim, and `search_rate` false matches a search.

        Raises:
            NotCalibratedError: There are too few people or scores for that rate.
        """
        from revoca.training.recalibration import recalibrate

        return recalibrate(self._opened, method_of(self._opened.scheme), far, strangers, search_rate)

    def audit(
        self, strangers: Data | None = None, out: Place | None = None, data: Data | None = None
    ) -> Audit:
        """Measures the run's protection, writes audit.html and audit.json, and returns the findings."""
        from revoca.evaluation.auditing.audit import audit
        from revoca.report.audit_page import write_audit

        folder = path_of(out) if out else self.path / "report"
        return write_audit(folder, self._opened, audit(self._opened, strangers, data))

    def export(self, out: Place) -> list[Path]:
        """Writes a numbered SavedModel for each of the run's models. They are as secret as the key."""
        from revoca_core.nn.startup import start_tensorflow

        self._opened.require_own_secrets("export")
        self._opened.require_keras_model()
        start_tensorflow()
        from revoca.tf_serving.export import export

        return export(self._opened, path_of(out))

    def relocate(self, folders: Place | Iterable[Place]) -> int:
        """Finds the run's images in the folders that they have moved to, and returns how many it found.

        Raises:
            InputError: None of them is there. Nothing is changed.
        """
        from revoca.enrolment.relocation import relocate

        return relocate(self._opened, [folders] if isinstance(folders, str | os.PathLike) else list(folders))

    def rekey(self, key_file: Place) -> str:
        """Puts the run under the master key in `key_file`, made if need be, and returns that key's name."""
        return self._opened.rekey(key_file)

    def detect(self, image: Source | Iterable[Source]) -> Boxes:
        """The boxes that the run's detector finds, in pixels of the upright image."""
        photo = read_image(cast(Source, one_picture(image)), "RGB")
        with forks.postponed():
            return self.detector.detect(photo)

    @property
    def detector(self) -> Detector | FaceDetector:
        """The detector of a detector run, or of a run that takes uncropped photos."""
        return self._opened.detector

    def keras_model(self) -> keras.Model:
        """The encoder, from pixels to vectors, or a detector run's Faster R-CNN. Its weights are secret.

        To open a saved copy in another process, `import revoca.keras_layers` first.
        """
        from revoca.runs.keras_models import build_keras_model

        run = self._opened
        with run.reading() as contents:
            arrays = run.keras_arrays(contents, "detector" if run.kind == DETECTOR else "encoder")
        return build_keras_model(arrays)

    def _pictures(self, images: Pictures) -> list[Picture]:
        if self._opened.kind != VECTORS:
            return picture_list(images)
        from revoca_core.vectors.reading import vector_list

        return vector_list(images)

    def _one_picture(self, image: Pictures) -> Picture:
        return one_picture(self._pictures(image) if self._opened.kind == VECTORS else image)


def opened(run: Place | Run, key_file: KeyFile = None) -> OpenRun:
    """What the operations take, from what a caller has."""
    return run._opened if isinstance(run, Run) else OpenRun(vault_at(run), key_file)
