"""What a run remembers beside its model: its thresholds, and which pictures it has used."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from revoca.pipeline.schemes import scheme_named
from revoca.runs import format_1
from revoca.runs.contents import RunContents
from revoca_core.metrics.site_thresholds import Margins, SiteScores, SiteThresholds
from revoca_core.metrics.thresholds import Calibration

if TYPE_CHECKING:
    from revoca.pipeline.strangers import Strangers
    from revoca_core.data.splits import Split


def store_calibration(
    contents: RunContents, calibration: Calibration | None, strangers: Strangers | None
) -> None:
    """The strangers' digests are kept so that their photos are never reported as new."""
    contents.update(
        {"strangers": json.dumps(strangers.digests if strangers else []).encode()},
        calibration=calibration and calibration.as_json(),
        strangers=strangers and strangers.folder,
    )


def calibration_in(contents: RunContents) -> Calibration | None:
    """The thresholds in force."""
    if scheme_named(contents.kind).enrolment == "direct":
        return site_thresholds_in(contents)
    return Calibration(**stored) if (stored := contents.state["calibration"]) else None


def site_thresholds_in(contents: RunContents) -> SiteThresholds | None:
    if not (stored := contents.state["calibration"]):
        return None
    margins = Margins(*contents.state.get("margins", ()))
    return SiteThresholds(**stored, margins=margins).at_site(site_scores_in(contents))


def site_scores_in(contents: RunContents) -> SiteScores:
    return SiteScores.from_json(contents.state.get("site"))


def store_site_scores(contents: RunContents, site: SiteScores) -> None:
    contents.update({}, site=site.as_json())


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
    from revoca_core.data.splits import Split

    return Split.from_json(_stored_split(contents))


def enrolled_by_split(contents: RunContents) -> set[str]:
    """The subjects of the run's own data. It is quicker than `split_in`."""
    return {sample["subject"] for sample in _stored_split(contents)["samples"]}


def digests_by_subject(contents: RunContents) -> dict[str, list[str]]:
    """Those of the samples of the run's own data."""
    digests: dict[str, list[str]] = {}
    for sample in _stored_split(contents)["samples"]:
        digests.setdefault(sample["subject"], []).append(sample["digest"])
    return digests


def remove_from_split(contents: RunContents, subjects: Collection[str]) -> None:
    """Their names go, and with them those of their files."""
    stored = _stored_split(contents)
    kept = [sample for sample in stored["samples"] if sample["subject"] not in subjects]
    if len(kept) < len(stored["samples"]):
        keys = {sample["key"] for sample in kept}
        refused = [key for key in contents.state.get("refused", ()) if key in keys]
        contents.update({"split": json.dumps({**stored, "samples": kept}).encode()}, refused=refused)


def _stored_split(contents: RunContents) -> Mapping[str, Any]:
    return format_1.split(json.loads(contents.file("split")))
