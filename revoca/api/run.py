"""`revoca.load`, and the public face of a run."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from revoca.admission.request import EnrolmentRequest
from revoca.enrolment.methods import enrol, method_of
from revoca.ledger import api_keys, events
from revoca.ledger.events import Event
from revoca.pipeline.decisions import Decision
from revoca.pipeline.schemes import DETECTOR, VECTORS
from revoca.runs import verification
from revoca.runs.keyless_run import vault_at
from revoca.runs.open_run import OpenRun
from revoca.runs.sealed_run import KeyFile
from revoca.upkeep import access
from revoca.upkeep.event_reading import every_event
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


def load(run: Place, *, key_file: KeyFile = None, server: str | None = None, timeout: float = 10.0) -> Run:
    """Opens a run with its master key.

    Args:
        run: The run's folder, or its postgresql:// address.
        key_file: The master key's file. By default the key comes from REVOCA_KEY_COMMAND or REVOCA_KEY_FILE,
            or is the one that training made.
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

    `location` names the run, without any password. `path` is its folder, and None in PostgreSQL.

    Any call may raise `TamperedError` or `UnavailableError`, and one that takes images `ImageError`.
    """

    def __init__(self, opened: OpenRun) -> None:
        self._opened, self.location, self.path = opened, opened.vault.location, opened.vault.folder

    def subjects(self) -> list[str]:
        """Who is enrolled, in order of enrolment."""
        return self._opened.subjects()

    def enrolment_times(self) -> dict[str, str | None]:
        """`subjects`, each with the time in UTC at which their template was made. Format 1 kept none."""
        return self._opened.enrolment_times()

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
        subject, pictures = subject_name(subject), self._pictures(images)
        with contextlib.nullcontext() if token_out is None else new_token(token_out, self.path) as token:
            enrol(self._opened, EnrolmentRequest(subject, pictures, replace, allow_duplicate, token, bits))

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

    def forget(self, subject: str) -> None:
        """Revokes the subject if they are enrolled, and erases their name from the run and its reports.

        Raises:
            NotEnrolledError: The name is nowhere in the run.
        """
        from revoca.upkeep.forgetting import forget

        forget(self._opened, subject)

    def unlock(self, subject: str) -> None:
        """Clears the subject's failed attempts at the service.

        Raises:
            NotEnrolledError: Nobody is enrolled under the name.
        """
        access.unlock(self._opened, subject)

    def events(self) -> Iterator[Event]:
        """What has happened, oldest first. One that was changed or removed says so in its `status`."""
        return every_event(self._opened)

    def keep_events(self, days: float | None) -> None:
        """From now on, events are removed once they are so old. None keeps them for ever."""
        if days is not None and not 0 < days < math.inf:
            raise InputError(f"events are kept for a number of days above 0; got {days}")
        with self._opened.ledger(write=True) as ledger:
            events.keep_for(ledger, days)

    def api_key(self, name: str, role: str, *, replace: bool = False) -> str:
        """Makes a key for the service, and returns it. The run keeps only its digest.

        Args:
            role: "door" may verify and identify, and "admin" may do everything.
            replace: Revoke the key that has this name.
        """
        return access.issue_api_key(self._opened, name, role, replace)

    def api_keys(self) -> dict[str, str]:
        """Each key's role, by its name."""
        with self._opened.ledger() as ledger:
            return {key.name: key.role for key in api_keys.every_key(ledger)}

    def revoke_api_key(self, name: str) -> None:
        """Every server refuses the key from its next request."""
        with self._opened.ledger(write=True) as ledger:
            api_keys.revoke(ledger, name)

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

        folder = path_of(out) if out else self._opened.report_folder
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
