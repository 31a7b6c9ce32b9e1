"""Times every feature through each interface, beside a baseline in the same run, with peak memory.

DATA holds the sets that the other scripts use. Runs that WORK lacks are trained first. The baselines need
pyeer, and torchvision and deepface, which may live in other environments. Time nothing beside it.
"""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

from dse import pie_twenty
from fdfnet import half_run
from support.harness import flags, table, trained
from timings import commands, faces, networks, service, tenfold_data, vaults_and_scores
from timings.clock import Runs

GROUPS = {
    **networks.GROUPS,
    **commands.GROUPS,
    **vaults_and_scores.GROUPS,
    **tenfold_data.GROUPS,
    **faces.GROUPS,
    **service.GROUPS,
}


def prepare(runs: Runs) -> None:
    data, paper = runs.data, ("--recipe", "paper", "--repeatable")
    trained(runs.dse, "dse", "--data", pie_twenty(data, runs.work)[0])
    half_run(data, runs.work)
    trained(runs.dse_paper, "dse", "--data", data / "yaleb", *paper, "--epochs", 5)
    trained(runs.fdfnet_paper, "fdfnet", "--data", data / "polyu_fkp", *paper, "--epochs", 1.5)
    trained(
        runs.detector, "roi", *(f"--data={data / name}/data.yaml" for name in ("knuckle_boxes", "nail_boxes"))
    )


def main() -> None:
    parser = flags(__doc__)
    parser.add_argument("--only", nargs="+", choices=list(GROUPS), default=list(GROUPS))
    parser.add_argument("--torch-python", default=sys.executable, help="a Python that has torchvision")
    parser.add_argument(
        "--deepface-python", action="append", default=[], help="one with deepface; repeatable"
    )
    parser.add_argument("--postgres", metavar="ADDRESS", help="a database without a run, for the service")
    parser.add_argument("--here", action="store_true", help="measure in this process")
    given = parser.parse_args()
    runs = Runs(
        given.data.absolute(),
        given.work.absolute(),
        given.torch_python,
        given.deepface_python,
        given.postgres,
    )
    if given.here:
        for name in given.only:
            for row in GROUPS[name](runs):
                print(row, flush=True)
        return
    if set(given.only) - {*faces.GROUPS, *service.GROUPS}:
        prepare(runs)
    table(["Work", "Revoca", "Baseline", "Its time", "Ratio", "Peak memory"], ())
    for name in given.only:  # each in a process of its own, so that its peak memory is its own
        subprocess.run([sys.executable, Path(__file__), *sys.argv[1:], "--only", name, "--here"], check=True)


if __name__ == "__main__":
    main()
