"""The guard: what a run checks newcomers' pictures against."""

from __future__ import annotations

from dataclasses import dataclass

from revoca.admission.score_levels import ScoreLevels
from revoca.runs.contents import RunContents
from revoca.runs.sealed_run import SealedRun
from revoca_core.importing import import_named
from revoca_core.quality.gate import Gate

# By the names that runs store.
_GATES = {
    "pixels": "revoca_core.quality.gate:QualityGate",
    "faces": "revoca_core.faces.gate:FaceGate",
    "none": "revoca_core.vectors.parts:NoGate",
}


@dataclass(frozen=True)
class Guard:
    """The quality `gate`, and the `levels` of a scheme that enrols without training."""

    gate: Gate
    levels: ScoreLevels | None
    from_stand_ins: bool = False  # for training images that are gone
    stored: bool = False

    @classmethod
    def read(cls, contents: RunContents) -> Guard | None:
        if not contents.has_file("gate"):
            return None
        entry = contents.state["guard"]
        gate = import_named(_GATES[entry.get("gate", "pixels")], "the gate").load(contents.file("gate"))
        return cls(
            gate, entry["levels"] and ScoreLevels(**entry["levels"]), entry["from_stand_ins"], stored=True
        )

    def put(self, contents: RunContents) -> None:
        entry = {"levels": self.levels and self.levels._asdict(), "from_stand_ins": self.from_stand_ins}
        name = next(name for name, path in _GATES.items() if path.endswith(f":{type(self.gate).__name__}"))
        contents.update({"gate": self.gate.dump()}, guard={**entry, "gate": name})

    def keep(self, run: SealedRun) -> None:
        """Stores it, and then marks the run as format 2, so that a run of that format always has a gate."""
        if not self.stored:
            with run.writing() as contents:
                self.put(contents)
        run.upgrade()
