"""LFW's 6,000 pairs in their ten folds: all people, the centre face, and nothing refused."""

from __future__ import annotations

import tempfile
from pathlib import Path

from support.harness import table

import revoca
from faces.photos import Photos
from revoca_core.protectors.commitment.protector import Commitment

DRAWS = 3
LENGTHS = (12, 16, 18, 20, 24, 28)


def measure(photos: Photos) -> None:
    with tempfile.TemporaryDirectory() as folder:
        measured = revoca.evaluate(
            revoca.init(Path(folder, "run")),
            data=photos.data / "lfw/photos",
            pairs=photos.data / "lfw/pairs.txt",
            protector=["biohash", "iom", "mlp-hash", *(Commitment(bits=bits) for bits in LENGTHS)],
            repeats=DRAWS,
        )
        threshold = revoca.init(Path(folder, "commitments"), protector="commitment").calibrate().for_claims()
    rows = (row for row in measured.table.rows if row.condition == "stolen_token" or row.run == "biohash")
    table(
        ["Protector", "Condition", f"Accuracy in percent, {DRAWS} draws"],
        ([*row[:2], row.cell("accuracy")] for row in rows),
    )

    def counted(bits: int, result) -> list[object]:
        scores, same = result.scores["stolen_token"], result.pairs.same
        kinds = (scores > 0, scores >= threshold)
        return [bits, *(cell for kind in kinds for cell in (f"{kind[same].mean():.2%}", kind[~same].sum()))]

    commitments = zip(LENGTHS, list(measured.results.values())[3:], strict=True)
    header = ["Bits", "Mated pairs that give the code", "Others, of 3,000", "Mated pairs accepted", "Others"]
    table(header, (counted(*one) for one in commitments))
