"""Deep Secure Encoding: the paper's Tables 1 and 2, and its Figures 2 to 10, for either recipe.

DATA holds pie32 and yaleb, each with one folder a subject. The figures go to WORK/figures.
"""

from __future__ import annotations

import itertools
from pathlib import Path

import numpy as np
from support.harness import flags, spent, subset, table, trained

from revoca.api.run import opened
from revoca.evaluation.scoring import SchemeResult, measure_scheme
from revoca.report import plots
from revoca_core.data.datasets import scan
from revoca_core.metrics.scores import Scores

FIRST_FIGURE = {"pie32": 2, "yaleb": 6}
SCENARIOS = ("scenario1", "scenario2")


def pie_twenty(data: Path, work: Path) -> tuple[Path, Path]:
    """Section 5's experiment: the first 20 subjects of PIE, and the other 48."""
    dataset = scan(data / "pie32")
    known = set(dataset.subjects[:20])
    return (
        subset(work / "pie-20", (s for s in dataset.samples if s.subject in known)),
        subset(work / "pie-48", (s for s in dataset.samples if s.subject not in known)),
    )


def validation_photos(data: Path) -> set[str]:
    """The 35 photos of each PIE subject on which the `fast` recipe's settings were chosen."""
    rng, chosen = np.random.default_rng(1000), set()
    for _, group in itertools.groupby(scan(data / "pie32").samples, lambda sample: sample.subject):
        keys = [sample.key for sample in group]
        chosen.update(keys[index] for index in rng.permutation(len(keys))[:35])
    return chosen


def figures_of(result: SchemeResult, without: set[str]) -> list[float]:
    """EER and rank-1 in each scenario, over the probes that are not among `without`."""
    kept = np.array([probe.key not in without for probe in result.trial.probes])
    scores = [Scores(one.matrix[kept], one.owners[kept]) for one in map(result.conditions.get, SCENARIOS)]
    return [figure for one in scores for figure in (one.roc.eer, one.cmc()[0])]


def draw(folder: Path, first: int, results: dict[int, SchemeResult]) -> None:
    for index, scenario in enumerate(SCENARIOS):
        curves = {f"{bits} bits": result.conditions[scenario] for bits, result in results.items()}
        plots.roc_plot(curves).savefig(folder / f"figure-{first + index}.pdf")
        for bits, result in results.items():
            figure = plots.distribution_plot(result.groups(scenario))
            figure.savefig(folder / f"figure-{first + 2 + index}-{bits}.pdf")


def main() -> None:
    parser = flags(__doc__)
    parts = [*FIRST_FIGURE, "strangers"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--recipe", choices=["fast", "paper"], default="fast")
    parser.add_argument("--bits", nargs="+", type=int, default=[128, 256, 512, 1024])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], help="the figures show the first")
    parser.add_argument("--epochs", type=float, help="instead of the recipe's schedule")
    given = parser.parse_args()
    data, work = given.data.absolute(), given.work.absolute()
    label = given.recipe + (f"-{given.epochs:g}" if given.epochs else "")
    recipe = ("--recipe", given.recipe, "--repeatable", *(("--epochs", given.epochs) if given.epochs else ()))
    figures = work / "figures" / label
    figures.mkdir(parents=True, exist_ok=True)

    for name in (part for part in given.only if part in FIRST_FIGURE):
        rows, shown, left_out = [], {}, {"all": set()}
        if name == "pie32":
            left_out["without validation photos"] = validation_photos(data)
        for bits in given.bits:
            values = {probes: [] for probes in left_out}
            for seed in given.seeds:
                run = work / f"{name}-{label}-{bits}-{seed}"
                cost = trained(run, "dse", "--data", data / name, "--bits", bits, "--seed", seed, *recipe)
                result = measure_scheme(opened(run), None, None, ())
                shown.setdefault(bits, result)
                for probes, without in left_out.items():
                    values[probes].append(figures_of(result, without))
                rows.append([name, bits, seed, *(f"{v:.2%}" for v in values["all"][-1]), spent(cost)])
            for probes, each in values.items():
                rows.append([name, bits, f"mean, {probes}", *(f"{v:.2%}" for v in np.mean(each, axis=0)), ""])
        table(["Set", "Bits", "Seed", "EER 1", "Accuracy 1", "EER 2", "Accuracy 2", "Training"], rows)
        draw(figures, FIRST_FIGURE[name], shown)

    if "strangers" in given.only:
        known, others = pie_twenty(data, work)
        run = work / f"pie-20-{label}"
        trained(run, "dse", "--data", known, *recipe)
        result = measure_scheme(opened(run), None, others, ())
        for scenario in SCENARIOS:
            plots.distribution_plot(result.groups(scenario)).savefig(figures / f"figure-10-{scenario}.pdf")
    print(f"\nFigures: {figures}")


if __name__ == "__main__":
    main()
