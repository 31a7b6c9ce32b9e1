"""Gets the two pretrained models, from a folder that the user names or else from their makers' hub."""

from __future__ import annotations

import hashlib
import logging
import os
from pathlib import Path
from typing import NamedTuple

from revoca_core.errors import InputError, UnavailableError
from revoca_core.paths import Place, path_of
from revoca_core.wording import option

_SECONDS_TO_REACH_THE_HUB = 4


class ModelFile(NamedTuple):
    repository: str
    name: str
    sha256: str


YUNET = ModelFile(
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar.onnx",
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
SFACE = ModelFile(
    "opencv/face_recognition_sface",
    "face_recognition_sface_2021dec.onnx",
    "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
)


def read_model(model: ModelFile, folder: Place | None) -> bytes:
    """The file from `folder`, else from REVOCA_MODELS, else from the hub's cache, which is filled once."""
    folder = folder or os.environ.get("REVOCA_MODELS")
    path = path_of(folder).expanduser() / model.name if folder else _from_the_hub(model)
    if not path.is_file():
        raise InputError(f"{path}: no such file; {_remedy()}")
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != model.sha256:
        raise InputError(
            f"{path}: not the file that its makers published, whose SHA-256 is {model.sha256}; remove it, "
            f"and get it again from huggingface.co/{model.repository}"
        )
    return content


def _from_the_hub(model: ModelFile) -> Path:
    import huggingface_hub as hub

    if isinstance(cached := hub.try_to_load_from_cache(model.repository, model.name), str):
        return Path(cached)
    try:
        # A download that gets no answer is tried again for minutes, and this question is not.
        hub.get_hf_file_metadata(
            hub.hf_hub_url(model.repository, model.name), timeout=_SECONDS_TO_REACH_THE_HUB
        )
        logging.getLogger("revoca").info("Downloading %s from %s", model.name, model.repository)
        return Path(hub.hf_hub_download(model.repository, model.name))
    except Exception as error:  # those of the hub's HTTP client have no base class in common with its own
        raise UnavailableError(
            f"cannot get {model.name} from Hugging Face ({type(error).__name__}); {_remedy()}"
        ) from error


def _remedy() -> str:
    files = " and ".join(f"{model.name} from huggingface.co/{model.repository}" for model in (YUNET, SFACE))
    return f"put {files} into a folder, and name that with {option('models')} or REVOCA_MODELS"
