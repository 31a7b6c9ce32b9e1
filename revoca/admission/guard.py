"""The guard: what a run checks newcomers' pictures against."""

from __future__ import annotations

from dataclasses import dataclass

from revoca.admission.score_levels import ScoreLevels
from revoca.runs.contents import RunContents
from revoca.runs.sealed_run import SealedRun
from revoca_core.quality.gate import QualityGate


@dataclass(frozen=True)
class Guard:
    """The quality `gate`, and the `levels` of a scheme that enrols without training."""

    gate: QualityGate
    levels: ScoreLevels | None
    from_stand_ins: bool = False  # for training images that are gone
    stored: bool = False

    @classmethod
    def read(cls, contents: RunContents) -> Guard | None:
        if not contents.has_file("gate"):
            return None
        gate, entry = QualityGate.load(contents.file("gate")), contents.state["guard"]
        return cls(
            gate, entry["levels"] and ScoreLevels(**entry["levels"]), entry["from_stand_ins"], stored=True
        )

    def put(self, contents: RunContents) -> None:
        entry = {"levels": self.levels and self.levels._asdict(), "from_stand_ins": self.from_stand_ins}
        contents.update({"gate": self.gate.dump()}, guard=entry)

    def keep(self, run: SealedRun) -> None:
        """Stores it, and then marks the run as format 2, so that a run of that format always has a gate."""
        if not self.stored:
            with run.writing() as contents:
                self.put(contents)
        run.upgrade()
