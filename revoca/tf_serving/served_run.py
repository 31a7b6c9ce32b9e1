"""A run whose probes are encoded by TF Serving. Templates and thresholds stay here."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from revoca.pipeline.pipeline import Pipeline
from revoca.runs.contents import RunContents
from revoca.runs.open_run import OpenRun
from revoca.runs.sealed_run import KeyFile
from revoca.tf_serving.client import Client
from revoca_core.data.samples import Samples
from revoca_core.protectors.measuring import Gallery
from revoca_core.storage.vault import Vault
from roi_detector.detector import Detector
from roi_detector.finder import HandFinder


@dataclasses.dataclass(frozen=True, kw_only=True)
class ServedPipeline(Pipeline):
    """`predict` sends regions and further inputs to the server. Enrolment still encodes locally."""

    predict: Callable[[Sequence[np.ndarray], Mapping[str, np.ndarray]], Mapping[str, np.ndarray]]

    def probe_scores(self, samples: Samples, gallery: Gallery) -> np.ndarray:
        def score(pixels: np.ndarray, present: np.ndarray) -> np.ndarray:
            def ask(regions: np.ndarray, inputs: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
                return self.predict(list(pixels[regions]), inputs)

            return self.protector.score_served(gallery, ask, present)

        return np.concatenate(
            [score(*sample) for sample in zip(samples.pixels, samples.present, strict=True)]
        )


class ServedRun(OpenRun):
    encodes_probes = False

    def __init__(self, vault: Vault, key_file: KeyFile, client: Client) -> None:
        super().__init__(vault, key_file)
        self._client = client
        self.require_keras_model()

    def _read_pipeline(self, contents: RunContents) -> Pipeline:
        local = super()._read_pipeline(contents)
        finder = local.finder
        if isinstance(finder, HandFinder):
            finder = dataclasses.replace(finder, detector=self._served(finder.detector, contents))
        predict = partial(self._client.predict, self.kind, contents.fingerprint)
        return ServedPipeline(finder, local.encoder, local.protector, local.texture, predict=predict)

    def _read_detector(self, contents: RunContents) -> Detector:
        return self._served(super()._read_detector(contents), contents)

    def _served(self, detector: Detector, contents: RunContents) -> Detector:
        return dataclasses.replace(detector, locate=partial(self._client.locate, contents.fingerprint))
