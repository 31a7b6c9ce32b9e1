"""A run with its pipeline at hand. This is what operations take."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from revoca.pipeline.parts import restore_pipeline
from revoca.pipeline.pipeline import Pipeline
from revoca.pipeline.schemes import DETECTOR, scheme_named
from revoca.runs import format_1
from revoca.runs.contents import Row, RunContents
from revoca.runs.records import enrolled_by_split
from revoca.runs.roster import Roster
from revoca.runs.sealed_run import KeyFile, SealedRun
from revoca_core.errors import UnsupportedError
from revoca_core.protectors.measuring import Gallery
from revoca_core.storage.arrays import Arrays, load_arrays
from revoca_core.storage.parts import StoredPart, load_parts
from revoca_core.storage.vault import Vault
from revoca_core.wording import option

if TYPE_CHECKING:
    from revoca_core.faces.detector import FaceDetector
    from revoca_core.scheme import Scheme
    from roi_detector.detector import Detector


class OpenRun(SealedRun):
    """It keeps the pipeline and the roster between calls, and reads them again when they have changed."""

    encodes_probes = True  # a served run never has their vectors, and so cannot rank templates by them

    def __init__(self, vault: Vault, key_file: KeyFile = None) -> None:
        super().__init__(vault, key_file)
        self._pipeline: tuple[str, Pipeline] | None = None  # with its fingerprint
        self._roster: Roster | None = None
        self._reading_roster = threading.Lock()

    @cached_property
    def scheme(self) -> Scheme:
        self.require_templates()
        return scheme_named(self.kind)

    def pipeline(self, contents: RunContents) -> Pipeline:
        """The pipeline that `contents` has in force."""
        kept = self._pipeline
        if kept is None or kept[0] != contents.fingerprint:
            self.require_templates()
            kept = self._pipeline = contents.fingerprint, self._read_pipeline(contents)
        return kept[1]

    @contextlib.contextmanager
    def with_roster(self, *, write: bool = False) -> Iterator[tuple[RunContents, Roster]]:
        """`reading` or `writing`, with a roster that is up to date. A new one is read before they begin."""
        while True:
            with self._reading_roster:
                if self._roster is None:
                    self._roster = self._read_roster()
                roster = self._roster
            with self.writing() if write else self.reading() as contents:
                if roster.follow(contents):
                    yield contents, roster
                    return
            if self._roster is roster:
                self._roster = None
            del roster  # or two would be in memory at once

    def gallery(self, pipeline: Pipeline, rows: Sequence[Row]) -> Gallery:
        return pipeline.protector.gallery([r.template for r in rows], [self.token(r.nonce) for r in rows])

    @cached_property
    def searchable(self) -> bool:
        with self.reading() as contents:
            return self.pipeline(contents).protector.searchable

    @property
    def learns(self) -> bool:
        """Whether the encoder was trained on the run's own data."""
        return bool(self.scheme.training) and not self.settings["fields"].get("frozen")

    @cached_property
    def trained_on(self) -> set[str]:
        """The subjects whom the network has learnt from."""
        with self.reading() as contents:
            return enrolled_by_split(contents) if self.learns else set()

    def require_keras_model(self) -> None:
        if self.kind != DETECTOR and not self.scheme.training:
            raise UnsupportedError(
                f"{self.vault.location}: its encoder was not trained, so it has no Keras model and no form "
                "for TF Serving; use the run locally"
            )

    @cached_property
    def detector(self) -> Detector | FaceDetector:
        from revoca_core.faces.finder import FaceFinder

        with self.reading() as contents:
            finder = None if self.kind == DETECTOR else self.pipeline(contents).finder
            return finder.detector if isinstance(finder, FaceFinder) else self._read_detector(contents)

    def stored_detector(self, contents: RunContents) -> StoredPart | None:
        """That of a detector run, or of a run that was trained on uncropped photos."""
        if self.kind == DETECTOR:
            return self._parts(contents)["detector"]
        from roi_detector.finder import HandFinder

        finder = self.pipeline(contents).finder
        return finder.stored_detector if isinstance(finder, HandFinder) else None

    def require_detector(self, contents: RunContents) -> StoredPart:
        if detector := self.stored_detector(contents):
            return detector
        raise UnsupportedError(
            f"{self.vault.location}: has no detector; name a roi run, or one trained with "
            + option("detector")
        )

    def keras_arrays(self, contents: RunContents, role: str) -> Arrays:
        """The Keras model that the "encoder" or the "detector" was converted from."""
        self.require_keras_model()
        if contents.has_file(name := f"keras-{role}"):
            return load_arrays(contents.file(name))
        return format_1.keras_arrays(contents.file("model"), self.kind, role)

    def _parts(self, contents: RunContents) -> dict[str, StoredPart]:
        model = contents.file("model")
        return (
            format_1.parts(model, self.settings, contents.state)
            if format_1.wrote(model)
            else load_parts(model)
        )

    def _read_roster(self) -> Roster:
        with self.reading() as contents:
            roster = Roster(self.pipeline(contents).protector, self.token)
        roster.read(self, contents.fingerprint)
        return roster

    def _read_pipeline(self, contents: RunContents) -> Pipeline:
        return restore_pipeline(self._parts(contents), self.run_token)

    def _read_detector(self, contents: RunContents) -> Detector:
        from roi_detector.stored import restore_detector

        return restore_detector(self.require_detector(contents))
