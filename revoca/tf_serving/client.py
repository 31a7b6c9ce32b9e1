"""Sends the encoding work to TF Serving's REST API. Templates and thresholds stay here."""

from __future__ import annotations

import base64
import io
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import requests
from PIL import Image
from requests.utils import get_auth_from_url, urldefragauth

from revoca_core.errors import UnavailableError

DETECTOR_MODEL = "detector"  # an encoder is served under its scheme's name


class Client:
    """`server` is the address of the REST API, such as http://localhost:8501."""

    def __init__(self, server: str, timeout: float) -> None:
        # A user's name and password leave the address, which error messages show.
        self._server, self._timeout = urldefragauth(server).rstrip("/"), timeout
        self._session = requests.Session()
        self._session.auth = credentials if any(credentials := get_auth_from_url(server)) else None
        self._session.verify = os.environ.get("REQUESTS_CA_BUNDLE") or True
        self._session.trust_env = False  # a proxy that the environment names must not see photos and tokens

    def predict(
        self, model: str, fingerprint: str, images: Sequence[np.ndarray], inputs: Mapping[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        """The model's outputs for upright uint8 images, which travel as PNG."""
        url = f"{self._server}/v1/models/{model}:predict"
        sent = {
            "image_bytes": [{"b64": _png(image)} for image in images],
            **{k: v.tolist() for k, v in inputs.items()},
        }
        try:
            body: dict[str, Any] = {"signature_name": "encoded", "inputs": sent}
            reply = self._session.post(url, json=body, timeout=self._timeout, allow_redirects=False)
        except requests.Timeout:
            raise UnavailableError(
                f"{url}: no answer in {self._timeout:g} s; check the server, or raise timeout"
            ) from None
        except requests.RequestException as error:
            raise UnavailableError(
                f"{url}: cannot be reached ({type(error).__name__}); check that it runs"
            ) from None
        try:
            outputs = {name: np.array(value) for name, value in reply.json()["outputs"].items()}
            served = outputs["fingerprint"].tolist()
        except (ValueError, KeyError, TypeError, AttributeError):
            said = " ".join(reply.text[:200].split())
            raise UnavailableError(
                f"{url}: answered {reply.status_code} {said}; serve an export of this run there"
            ) from None
        if set(np.ravel(served)) != {fingerprint}:
            raise UnavailableError(
                f"{url}: serves a stale export, not the run's present model; export the run again"
            )
        return outputs

    def locate(self, fingerprint: str, image: np.ndarray) -> list[np.ndarray]:
        """`FasterRCNN.locate`, on the server."""
        found = self.predict(DETECTOR_MODEL, fingerprint, list(image), {})
        return [found[name][0] for name in ("boxes", "scores", "classes")]


def _png(image: np.ndarray) -> str:
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "PNG", compress_level=1)
    return base64.b64encode(buffer.getvalue()).decode()
