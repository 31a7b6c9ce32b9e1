"""FDFNet on PolyU FKP: the paper's Table 1, its filter-size experiment, and the stolen-token figures.

DATA holds polyu_fkp, with one folder a finger, named PERSON_FINGER.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from support.harness import conditions, flags, spent, subset, table, trained

from revoca_core.data.datasets import scan

LENGTHS = (32, 64, 128)


def people(data: Path, work: Path, start: float, end: float) -> Path:
    """The fingers of the people from one share of the list to another."""
    samples = scan(data / "polyu_fkp").samples
    persons = list(dict.fromkeys(sample.subject.partition("_")[0] for sample in samples))
    chosen = set(persons[round(start * len(persons)) : round(end * len(persons))])
    return subset(work / f"fkp-{start}-{end}", (s for s in samples if s.subject.partition("_")[0] in chosen))


def half_run(data: Path, work: Path) -> tuple[Path, dict[str, float]]:
    """A run with default settings on the first half of the people."""
    return work / "fkp-half", trained(work / "fkp-half", "fdfnet", "--data", people(data, work, 0, 0.5))


def fast(data: Path, work: Path, epochs: float | None) -> Iterator[list[str]]:
    run, longer = (work / f"fkp-fast-{epochs:g}", ("--epochs", epochs)) if epochs else (work / "fkp-fast", ())
    cost = trained(run, "fdfnet", "--data", data / "polyu_fkp", "--repeatable", *longer)
    yield from rows(f"fast, {spent(cost)}", conditions(run, bits=() if epochs else (128, 512, 2048)))


def unseen(data: Path, work: Path) -> Iterator[list[str]]:
    run, cost = half_run(data, work)
    yield from rows(f"unseen half, {spent(cost)}", conditions(run, "unseen", data=people(data, work, 0.5, 1)))


def paper(data: Path, work: Path, kernels: str, epochs: float | None) -> Iterator[list[str]]:
    run = work / f"fkp-paper-{kernels}-{f'{epochs:g}' if epochs else 'full'}"
    schedule = ("--epochs", epochs) if epochs else ()
    recipe = ("--recipe", "paper", "--set", f"kernels={kernels}", *schedule)
    cost = trained(run, "fdfnet", "--data", data / "polyu_fkp", "--repeatable", *recipe)
    yield from rows(f"paper {kernels}, {spent(cost)}", conditions(run, bits=LENGTHS))


def rows(label: str, figures: dict[str, dict[str, float]]) -> Iterator[list[str]]:
    for name, row in figures.items():
        rates = [f"{row['far']:.3%} / {row['frr']:.3%}", f"{row['eer']:.4%}", f"{row['rank1']:.2%}"]
        yield [label, name, *rates, f"{row['di']:.2f}"]


def main() -> None:
    parser = flags(__doc__)
    parts = ["fast", "unseen", "3x5", "mixed", "3x3"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--epochs", type=float, help="instead of the recipe's schedule")
    given = parser.parse_args()
    data, work = given.data.absolute(), given.work.absolute()
    for part in given.only:
        if part == "unseen":
            measured = unseen(data, work)
        else:
            measured = (
                fast(data, work, given.epochs) if part == "fast" else paper(data, work, part, given.epochs)
            )
        table(["Run", "Condition", "FAR / FRR", "EER", "CRR", "DI"], measured)


if __name__ == "__main__":
    main()
