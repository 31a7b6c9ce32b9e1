"""Measures the scheme "face" on LFW, ORL and Extended Yale B. REVOCA_MODELS may name the models' folder.

DATA holds lfw/photos, lfw/pairs.txt, orl and yaleb. Settings are chosen with --tuning, on the people in LFW
whose name's SHA-1 starts with a byte under 128, and figures come from the others. WORK keeps the photos'
vectors, so empty it after a change to the finder. `--only shipped` rewrites the shipped statistics.
"""

from __future__ import annotations

from faces import commitments, doors, hard_cases, pairs, shipped
from faces.photos import Photos
from support.harness import flags

PARTS = {
    "pairs": pairs.measure,
    "doors": doors.measure,
    "commitments": commitments.measure,
    "large": doors.large,
    "flaws": hard_cases.flaws,
    "mixtures": hard_cases.mixtures_and_duplicates,
}


def main() -> None:
    parser = flags(__doc__)
    parser.add_argument("--only", nargs="+", choices=[*PARTS, "shipped"], default=list(PARTS))
    parser.add_argument(
        "--tuning", action="store_true", help="use the half of LFW that settings are chosen on"
    )
    parser.add_argument(
        "--deepface-python", help="a Python that has deepface, with the two models in its home"
    )
    parser.add_argument("--protector", default="biohash", help="that of the doors")
    parser.add_argument("--sets", nargs="+", choices=doors.SIZES, help="those of the doors (default: all)")
    given = parser.parse_args()
    photos = Photos(
        given.data.absolute(),
        given.work.absolute(),
        given.tuning,
        given.deepface_python,
        given.protector,
        given.sets,
    )
    for name in given.only:
        {**PARTS, "shipped": shipped.write}[name](photos)


if __name__ == "__main__":
    main()
