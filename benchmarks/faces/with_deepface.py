"""Runs in an environment that has deepface, with the same two models and its other defaults.

vectors OUT.npz: reads paths from standard input, and writes every face's vector with its photo's number.
verify ENROLLED.json PROBE: verifies the probe against a stored vector, once for each line of standard input.
"""

import json
import sys
from pathlib import Path

import numpy as np
from deepface import DeepFace
from deepface.modules.verification import find_threshold

MODELS = {"model_name": "SFace", "detector_backend": "yunet"}


def vectors(out: str) -> None:
    found = []
    for number, path in enumerate(sys.stdin.read().splitlines()):
        try:
            found += [(number, face["embedding"]) for face in DeepFace.represent(path, **MODELS)]
        except ValueError:  # it finds no face
            continue
    photos, faces = zip(*found, strict=True)
    np.savez(out, photos=photos, vectors=faces, least_cosine=1 - find_threshold("SFace", "cosine"))


def verify(enrolled: str, probe: str) -> None:
    vector = json.loads(Path(enrolled).read_text())
    for _ in sys.stdin:
        print(DeepFace.verify(probe, vector, silent=True, **MODELS)["verified"], flush=True)


if __name__ == "__main__":
    {"vectors": vectors, "verify": verify}[sys.argv[1]](*sys.argv[2:])
