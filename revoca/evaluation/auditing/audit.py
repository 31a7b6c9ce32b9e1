"""Goes through the rows of the threat model."""

from __future__ import annotations

import numpy as np

from revoca.evaluation.auditing import door
from revoca.evaluation.auditing.findings import Finding, Inversion, not_measured, verdict
from revoca.evaluation.auditing.irreversibility import NO_ATTACK, SEVERAL, OtherSystem, cost, irreversibility
from revoca.evaluation.auditing.thefts import Haul, Victims
from revoca.evaluation.auditing.unlinkability import unlinkability
from revoca.evaluation.trial import Trial, trial
from revoca.pipeline.splitting import Data
from revoca.pipeline.strangers import Strangers
from revoca.runs.open_run import OpenRun
from revoca.runs.records import usable_calibration
from revoca_core.errors import InputError
from revoca_core.protectors.measuring import Leak
from revoca_core.protectors.protector import Protector
from revoca_core.wording import option, percent

_FOLDER = "What if the folder is stolen?"
_FOLDER_AND_KEY = "What if the folder and the key are both stolen?"
_HELD = "And for a subject who holds their own token?"
_ACCEPTED = "that another system accepts (irreversibility)"
_START_AGAIN = (
    "Keep the key apart from the run and its backups. If both are lost, start a new run under a new key; "
    "what has leaked stays leaked."
)


def audit(run: OpenRun, strangers: Data | None, data: Data | None) -> list[Finding]:
    found = trial(run, data)
    unseen = found.strangers(strangers).only_familiar(found.pipeline.familiar) if strangers else None
    protector, victims = found.pipeline.protector, Victims.of(found, unseen)
    if len(victims.enrolled) < 2:
        raise InputError(f"{found.split.dataset.root}: has usable samples of under two people; give more")
    with run.reading() as contents:
        rows, calibration = (
            [row for row in contents.rows() if not row.holds_token],
            usable_calibration(contents),
        )
        forgeries = door.forgeries(contents)
    stored = rows and protector.searchable  # or the same subjects stand in for them, with fresh templates
    gallery = run.gallery(found.pipeline, rows) if stored else protector.trial_gallery(found.enrolled)
    # Where subjects have lengths of their own, the shortest is attacked.
    used = (protector.behind(row.template) for row in rows)
    protector = min(used, key=lambda one: getattr(one, "bits", 0), default=protector)
    systems, reissues = (Haul.of(protector, victims, key=False, systems=apart) for apart in (True, False))
    findings = [
        door.false_accepts(found, gallery, calibration, unseen),
        door.revocability(reissues, calibration),
        forgeries,
        unlinkability("d_sys_keys", _FOLDER, "in two systems", systems, inverting=False),
        unlinkability("d_sys_reissue", _FOLDER, "before and after a re-issue", reissues),
    ]
    if run.scheme.enrolment != "direct":
        return [*findings, _leak(_through_the_encoder(found, unseen))]
    far = calibration.far if calibration else run.scheme.far
    system, stolen = (
        OtherSystem(protector, victims, found.threshold, far),
        Haul.of(protector, victims, key=True),
    )
    inversions = system.inversions(stolen)
    head = ("accepted_without_key", _FOLDER, f"Vectors recovered without the key {_ACCEPTED}")
    return [
        *findings,
        irreversibility(head, system.inversions(reissues), far, "Choose another protector."),
        _leak(_likeness(inversions) or _through_the_encoder(found, unseen)),
        *_with_the_key(stolen, inversions, far),
        *_with_held_tokens(protector, victims, system, far),
    ]


def _with_the_key(haul: Haul, inversions: list[Inversion], far: float) -> list[Finding]:
    advice = f"Only a token that the subject holds prevents this: enrol with {option('token_out')}."
    findings = [
        unlinkability("d_sys_with_key", _FOLDER_AND_KEY, "with the key", haul)
        if inversions
        else not_measured(
            ("d_sys_with_key", _FOLDER_AND_KEY, "Linkability with the key"), "no attack", NO_ATTACK
        )
    ]
    for key, count, source in (
        ("one", 1, "one template"),
        ("several", SEVERAL, f"{SEVERAL} re-issued templates"),
    ):
        usable = [one for one in inversions if one.templates <= count]
        own = [one for one in usable if one.templates == count]
        head = (f"accepted_from_{key}", _FOLDER_AND_KEY, f"Vectors from {source} {_ACCEPTED}")
        findings.append(irreversibility(head, own, far, advice))
        findings.append(
            cost(
                (f"seconds_from_{key}", _FOLDER_AND_KEY, f"Cost of a vector from {source}"),
                usable,
                len(haul.thefts[0].other_people),
            )
        )
    return findings


def _with_held_tokens(
    protector: Protector, victims: Victims, system: OtherSystem, far: float
) -> list[Finding]:
    haul = Haul.of(protector, victims, key=True, held=True)
    head = ("accepted_held", _HELD, f"Vectors recovered with the key but not the held token {_ACCEPTED}")
    return [
        unlinkability("d_sys_held", _HELD, "with the key but not the held tokens", haul),
        irreversibility(
            head, system.inversions(haul), far, "The token does too little; choose another protector."
        ),
    ]


def _likeness(inversions: list[Inversion]) -> Leak | None:
    if not inversions:
        return None
    return Leak(
        "Likeness of the recovered features to the real ones",
        max(one.cosine for one in inversions if one.templates == 1),
        "A template and its token were turned back into the features of its subject. The figure is the mean "
        "cosine with the real features: 0% is a blind guess and 100% an exact copy.",
    )


def _through_the_encoder(found: Trial, unseen: Strangers | None) -> Leak | None:
    none = np.zeros((0, *found.pipeline.finder.shape), np.uint8)
    photos = unseen.samples.pixels[unseen.samples.present] if unseen else none
    return found.pipeline.protector.attack(found.enrolled, found.pipeline.encoder.encode, photos)


def _leak(leak: Leak | None) -> Finding:
    if leak is None:
        return not_measured(
            ("leak", _FOLDER_AND_KEY, "Irreversibility"), "no attack", NO_ATTACK, _START_AGAIN
        )
    head = ("leak", _FOLDER_AND_KEY, f"{leak.name} (irreversibility)")
    return Finding(
        *head, leak.value, percent(leak.value), verdict(leak.value <= 0), leak.meaning, _START_AGAIN
    )
