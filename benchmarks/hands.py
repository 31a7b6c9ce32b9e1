"""Fusion on whole hands: five photos enrol and five probe.

DATA holds polyu_hands. DETECTOR is a run of `train.py roi`.
"""

from __future__ import annotations

from pathlib import Path

from support.harness import conditions, flags, spent, table, trained


def main() -> None:
    parser = flags(__doc__)
    parser.add_argument("detector", type=Path)
    given = parser.parse_args()
    run = given.work.absolute() / "hands"
    cost = trained(
        run, "fdfnet", "--data", given.data / "polyu_hands", "--detector", given.detector, "--repeatable"
    )
    rows = (
        [
            name,
            f"{row['eer']:.2%}",
            f"{row['rank1']:.1%}",
            f"{row['di']:.2f}",
            row["genuine"],
            row["impostor"],
        ]
        for name, row in conditions(run).items()
    )
    table(["Condition", "EER", "Rank-1", "DI", "Genuine", "Impostor"], rows)
    print(f"\nTraining: {spent(cost)}")


if __name__ == "__main__":
    main()
