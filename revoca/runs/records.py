"""What a run remembers beside its model: its thresholds, and which pictures it has used."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from revoca.runs import format_1
from revoca.runs.contents import RunContents
from revoca_core.data.splits import Split
from revoca_core.metrics.thresholds import Calibration

if TYPE_CHECKING:
    from revoca.pipeline.strangers import Strangers


def store_calibration(
    contents: RunContents, calibration: Calibration | None, strangers: Strangers | None
) -> None:
    """The strangers' digests are kept so that their photos are never reported as new."""
    contents.update(
        {"strangers": json.dumps(strangers.digests if strangers else []).encode()},
        calibration=calibration and dataclasses.asdict(calibration),
        strangers=strangers and strangers.folder,
    )


def calibration_in(contents: RunContents) -> Calibration | None:
    stored = contents.state["calibration"]
    return Calibration(**stored) if stored else None


def usable_calibration(contents: RunContents) -> Calibration | None:
    """The run's calibration, if it gives `verify` a threshold."""
    calibration = calibration_in(contents)
    return calibration if calibration and calibration.supports(calibration.far) else None


def calibration_photos(contents: RunContents) -> tuple[str | None, set[str]]:
    """The folder of the strangers who set the thresholds, if any did, and the digests of their photos."""
    return contents.state["strangers"], set(json.loads(contents.file("strangers")))


def store_split(contents: RunContents, split: Split, refused: Sequence[str]) -> None:
    """`refused` are the keys of the enrolment samples that the quality gate turned away."""
    contents.update({"split": json.dumps(split.as_json()).encode()}, refused=list(refused))


def split_in(contents: RunContents) -> Split:
    return Split.from_json(format_1.split(json.loads(contents.file("split"))))
