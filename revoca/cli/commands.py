"""What each command calls and prints. Each imports only what it needs, so that it starts quickly."""

from __future__ import annotations

import contextlib
import json
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import revoca
from revoca.cli.flag_wording import FIELDS_WITH_FLAGS
from revoca.runs.keyless_run import KeylessRun, vault_at
from revoca_core.errors import InputError, RevocaError
from revoca_core.paths import require_outside
from revoca_core.wording import option

if TYPE_CHECKING:
    from revoca.pipeline.decisions import Decision
    from revoca_core.images.sources import Source

log = logging.getLogger("revoca")


def init_command(run: str, **flags: Any) -> None:
    print(f"Made {revoca.init(run, **_with_fields(**flags)).location}")


def train_command(scheme: str, **flags: Any) -> None:
    if run := revoca.train(scheme, **_with_fields(**flags)):
        print(f"{'Made' if scheme in ('face', 'vectors') else 'Trained'} {run.location}")


def _with_fields(fields: list[tuple[str, str]], **flags: Any) -> dict[str, Any]:
    """The flags, and those of the recipe's fields that were given, by --set or by flags of their own."""
    own = [(name, flags.pop(name, None)) for name in FIELDS_WITH_FLAGS]
    values = {name: value for name, value in (*own, *fields) if value is not None}
    if clash := values.keys() & {*flags, "scheme", "run", "key_file"}:
        remedy = f"use {option(min(clash))}" if min(clash) in flags else "leave it out"
        raise InputError(f"--set {min(clash)}: not a field of the recipe; {remedy}")
    return {**flags, **values}


def evaluate_command(runs: list[str], **flags: Any) -> None:
    print(revoca.evaluate(*runs, **flags))


def enroll_command(run: str, subject: str, images: list[str], **flags: Any) -> None:
    revoca.load(run).enroll(subject, _sources(images), **flags)
    print(f"Enrolled {subject}")


def verify_command(run: str, subject: str, images: list[str], token: str | None, as_json: bool) -> bool:
    decisions = revoca.load(run).verify_each(subject, _sources(images), token=token)
    for decision in decisions:
        verdict = f"{'accepted' if decision else 'rejected'} as {decision.subject}"
        _print_decision(decision, verdict, ("image", "subject", "score", "threshold", "accepted"), as_json)
    return not all(decisions)


def identify_command(run: str, images: list[str], as_json: bool) -> bool:
    decisions = revoca.load(run).identify_each(_sources(images))
    for decision in decisions:
        _print_decision(decision, decision.subject or "no match", ("image", "subject", "score"), as_json)
    return not all(decisions)


def _sources(images: list[str]) -> Iterator[Source]:
    """The images that the arguments name, where `-` is standard input."""
    from revoca_core.images.sources import Received, read_stream

    if images.count("-") > 1:
        raise InputError("-: standard input holds one image; give `-` once")
    if "-" in images and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("-: nothing is piped to standard input; pipe an image in, or name a file")
    for image in images:
        yield Received("-", read_stream(sys.stdin.buffer, "-")) if image == "-" else image


def _print_decision(decision: Decision, verdict: str, keys: Sequence[str], as_json: bool) -> None:
    if as_json:
        print(json.dumps({key: getattr(decision, key) for key in (*keys, "reason")}))
    elif decision.advice:
        print(f"{decision.image}: {verdict} ({decision.reason}): {decision.advice}")
    else:
        print(f"{decision.image}: {verdict} (score {decision.score:.3f}, threshold {decision.threshold:.3f})")


def revoke_command(run: str, subjects: list[str], everybody: bool) -> None:
    if bool(subjects) == everybody:
        raise InputError("revoke takes either subjects or --all; give one of the two")
    from revoca.runs.sealed_run import SealedRun

    opened = KeylessRun(vault_at(run))
    with contextlib.suppress(RevocaError, OSError):  # without the key, its event is marked as keyless
        opened = SealedRun(opened.vault)
    for name in opened.revoke(subjects or None):
        print(f"Revoked {name}")


def list_command(run: str, as_json: bool) -> None:
    """A program that reads the plain output gets the names alone."""
    opened = KeylessRun(vault_at(run))
    if not (as_json or sys.stdout.isatty()):
        print(*(f"{name}\n" for name in opened.subjects()), sep="", end="")
        return
    for name, made in opened.enrolment_times().items():
        print(
            json.dumps({"subject": name, "enrolled": made}) if as_json else f"{made or 'unknown':<20}  {name}"
        )


def detect_command(
    run: str,
    images: list[str],
    as_json: bool,
    draw: str | None,
    crops: str | None,
    subject: str | None,
    labels: str | None,
) -> bool:
    from revoca.cli.detection_files import Detections
    from revoca_core.images.reading import read_all
    from revoca_core.images.sources import describe, receive

    if subject is not None and not crops:
        raise InputError("--subject names the folders of --crops; give both, or neither")
    opened = revoca.load(run)
    classes = opened.detector.classes
    if crops and "face" in classes:
        raise InputError("--crops cuts out the parts of fingers, and this run finds faces; leave it out")
    for folder in filter(None, (draw, crops, labels)):
        require_outside(Path(folder), opened.path, "pictures of people")
    photos = [receive(source) for source in _sources(images)]
    found = read_all(opened.detect, photos)
    for image, boxes in zip(map(describe, photos), found, strict=True):
        rows = list(zip(boxes.labels, boxes.scores.tolist(), boxes.boxes.round(1).tolist(), strict=True))
        if as_json:
            print(
                json.dumps(
                    {"image": image, "boxes": [{"label": a, "score": b, "box": c} for a, b, c in rows]}
                )
            )
        else:
            print(f"{image}: {len(rows)} boxes", *(f"  {a:<8} {b:.3f}  {c}" for a, b, c in rows), sep="\n")
    detections = Detections(photos, found)
    for failure in detections.write_crops(crops, subject) if crops else ():
        log.warning("No crops from %s", failure)
    if labels:
        detections.write_labels(labels, classes)
    if draw:
        detections.write_drawings(draw)
    return not all(len(boxes) for boxes in found)


def calibrate_command(run: str, **flags: Any) -> None:
    from revoca.api.run import opened

    loaded = revoca.load(run)
    result = loaded.calibrate(**flags)
    print(f"From {result.basis}:")
    print(f"verify accepts from {result.for_claims():.3f}, for {result.far * 100:g}% false accepts per claim")
    if not opened(loaded).searchable:
        return
    try:
        threshold = result.for_search(len(loaded.subjects()))
    except RevocaError as error:
        log.warning("%s", error)
    else:
        print(
            f"identify accepts from {threshold:.3f}, for {result.search_rate * 100:g}% false matches a search"
        )


def audit_command(run: str, **flags: Any) -> None:
    print(revoca.load(run).audit(**flags))


def relocate_command(run: str, folders: list[str]) -> None:
    print(f"Found {revoca.load(run).relocate(folders):,} images")


def rekey_command(run: str, to: str) -> None:
    name, file = (loaded := revoca.load(run)).rekey(to), Path(to).expanduser().absolute()
    remedy = (
        "have REVOCA_KEY_COMMAND print " if os.environ.get("REVOCA_KEY_COMMAND") else "set REVOCA_KEY_FILE="
    )
    print(f"{loaded.location} now opens with the key {name}; {remedy}{file}")


def export_command(run: str, out: str) -> None:
    print(*revoca.load(run).export(out), sep="\n")
    log.warning("An export holds the weights in the clear. Keep it, and its server, as secret as the key.")


def demo_command(out: str) -> None:
    from revoca.demo import demo

    for evaluation in demo(Path(out)):
        print(evaluation, flush=True)
