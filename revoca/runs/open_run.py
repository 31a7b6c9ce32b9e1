"""A run with its pipeline at hand. This is what operations take."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from revoca.pipeline.parts import restore_pipeline
from revoca.pipeline.pipeline import Pipeline
from revoca.pipeline.schemes import DETECTOR, scheme_named
from revoca.runs import format_1
from revoca.runs.contents import RunContents
from revoca.runs.roster import Roster
from revoca.runs.sealed_run import KeyFile, SealedRun
from revoca_core.errors import UnsupportedError
from revoca_core.storage.arrays import Arrays, load_arrays
from revoca_core.storage.parts import StoredPart, load_parts
from revoca_core.storage.vault import Vault
from revoca_core.wording import option

if TYPE_CHECKING:
    from revoca_core.scheme import Scheme
    from roi_detector.detector import Detector


class OpenRun(SealedRun):
    """It keeps the pipeline and the roster between calls, and reads them again when they have changed."""

    def __init__(self, vault: Vault, key_file: KeyFile = None) -> None:
        super().__init__(vault, key_file)
        self._pipeline: tuple[str, Pipeline] | None = None  # with its fingerprint
        self._roster: Roster | None = None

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

    def roster(self, contents: RunContents, without: str | None = None) -> Roster:
        """Everybody's names and templates, read again only as far as the vault has changed."""
        protector = self.pipeline(contents).protector
        roster = self._roster = Roster.read(contents, protector, self.token, self._roster, without)
        return roster

    @cached_property
    def detector(self) -> Detector:
        with self.reading() as contents:
            return self._read_detector(contents)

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
        if contents.has_file(name := f"keras-{role}"):
            return load_arrays(contents.file(name))
        if format_1.wrote(model := contents.file("model")):
            return format_1.keras_arrays(model, self.kind, role)
        raise UnsupportedError(f"{self.vault.location}: its {role} was not trained, and has no Keras model")

    def _parts(self, contents: RunContents) -> dict[str, StoredPart]:
        model = contents.file("model")
        return (
            format_1.parts(model, self.settings, contents.state)
            if format_1.wrote(model)
            else load_parts(model)
        )

    def _read_pipeline(self, contents: RunContents) -> Pipeline:
        return restore_pipeline(self._parts(contents), self.run_token)

    def _read_detector(self, contents: RunContents) -> Detector:
        from roi_detector.stored import restore_detector

        return restore_detector(self.require_detector(contents))
