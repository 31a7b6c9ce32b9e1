"""What every protector must do. `check_protector` tries one, on synthetic vectors."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from revoca_core.crypto.streams import stream
from revoca_core.protectors.measuring import Enrolled
from revoca_core.protectors.protector import Protector

# From a subject's token and a generator to the vectors of 4 samples of a new subject.
DrawSubject: TypeAlias = Callable[[bytes, np.random.Generator], np.ndarray]

_SUBJECTS = 6
_LENGTH = 128
_ROUNDING = 1e-3


class Case:
    """A protector with some subjects. Each enrols from three samples, and the fourth is their probe."""

    def __init__(self, protector: Protector, draw: DrawSubject | None = None) -> None:
        def around_a_centre(token: bytes, rng: np.random.Generator) -> np.ndarray:
            shape = (protector.layout.regions, protector.length)
            return (rng.normal(size=shape) + 0.2 * rng.normal(size=(4, *shape))).astype(np.float32)

        protector = dataclasses.replace(protector, length=protector.length or _LENGTH)
        self.protector, rng = protector, np.random.default_rng(0)
        self.tokens = [stream(b"contract", str(number), 32) for number in range(_SUBJECTS)]
        drawn = np.stack([(draw or around_a_centre)(token, rng) for token in self.tokens])
        drawn.flags.writeable = False  # a protector must not change what it is given
        self.vectors, self.probes = drawn[:, :3], drawn[:, 3]
        self.templates = [protector.enrol(*pair) for pair in zip(self.vectors, self.tokens, strict=True)]
        self.scores = protector.gallery(self.templates, self.tokens).score(self.probes)


def templates_are_bytes_of_one_size(case: Case) -> None:
    from_one = case.protector.enrol(case.vectors[0, :1], case.tokens[0])
    assert {(type(template), len(template)) for template in (*case.templates, from_one)} == {
        (bytes, len(from_one))
    }


def a_template_holds_neither_the_token_nor_a_vector(case: Case) -> None:
    vectors, token = case.vectors[0, :1], case.tokens[0]
    template = case.protector.enrol(vectors, token)
    assert token[:8] not in template and vectors.tobytes()[:8] not in template


def scores_are_float32_from_zero_up(case: Case) -> None:
    assert (case.scores.shape, case.scores.dtype) == ((_SUBJECTS, _SUBJECTS), np.float32)
    assert np.isfinite(case.scores).all() and case.scores.min() >= 0


def every_subject_scores_above_every_impostor(case: Case) -> None:
    own = np.eye(_SUBJECTS, dtype=bool)
    assert case.scores[own].min() > case.scores[~own].max()


def a_score_depends_on_one_probe_and_one_template_alone(case: Case) -> None:
    for column, (template, token) in enumerate(zip(case.templates, case.tokens, strict=True)):
        gallery = case.protector.gallery([template], [token])
        alone = [gallery.score(probe[None]).item() for probe in case.probes]
        np.testing.assert_allclose(alone, case.scores[:, column], atol=1e-5)


def an_empty_gallery_gives_no_scores(case: Case) -> None:
    assert case.protector.gallery([], []).score(case.probes).shape == (_SUBJECTS, 0)


def a_revoked_template_does_not_match_its_successor(case: Case) -> None:
    for vectors, token, old in zip(case.vectors, case.tokens, case.templates, strict=True):
        new = case.protector.enrol(vectors, stream(token, "re-issued", 32))
        assert (
            case.protector.compare(old, new)
            < case.scores.diagonal().min()
            <= case.protector.compare(new, new)
        )


def a_missing_region_never_raises_a_score(case: Case) -> None:
    gallery = case.protector.gallery(case.templates, case.tokens)
    for region in range(1, case.protector.layout.regions):
        probes = case.probes.copy()
        probes[:, region] = np.nan
        assert np.all(gallery.score(probes) <= case.scores + 1e-6)


def the_stored_settings_give_the_same_scores(case: Case) -> None:
    restored = dataclasses.replace(case.protector, **json.loads(json.dumps(case.protector.settings)))
    np.testing.assert_array_equal(
        restored.gallery(case.templates, case.tokens).score(case.probes), case.scores
    )


def the_report_measures_what_verify_scores(case: Case) -> None:
    conditions = case.protector.conditions(Enrolled(list(case.vectors), case.tokens), ())
    reported = conditions(case.probes, np.arange(_SUBJECTS))
    assert conditions.deciding in conditions.meanings
    np.testing.assert_allclose(reported[conditions.deciding] / conditions.unit, case.scores, atol=1e-5)


def calibration_sees_no_lower_scores_than_verify(case: Case) -> None:
    gallery = case.protector.calibration_gallery(Enrolled(list(case.vectors), case.tokens))
    assert np.all(gallery.score(case.probes) >= case.scores - _ROUNDING)


def a_held_token_gives_a_template_that_owes_nothing_to_the_run(case: Case) -> None:
    token, elsewhere = case.tokens[0], dataclasses.replace(case.protector, run_token=b"another run")
    template = case.protector.held_by(token).enrol(case.vectors[0], token)
    here, there = (
        protector.held_by(token).gallery([template], [token]).score(case.probes)[:, 0]
        for protector in (case.protector, elsewhere)
    )
    assert np.array_equal(here, there) and here[0] > here[1:].max()


CHECKS: tuple[Callable[[Case], None], ...] = (
    templates_are_bytes_of_one_size,
    a_template_holds_neither_the_token_nor_a_vector,
    scores_are_float32_from_zero_up,
    every_subject_scores_above_every_impostor,
    a_score_depends_on_one_probe_and_one_template_alone,
    an_empty_gallery_gives_no_scores,
    a_revoked_template_does_not_match_its_successor,
    a_missing_region_never_raises_a_score,
    the_stored_settings_give_the_same_scores,
    the_report_measures_what_verify_scores,
    calibration_sees_no_lower_scores_than_verify,
    a_held_token_gives_a_template_that_owes_nothing_to_the_run,
)


def check_protector(protector: Protector | type[Protector], draw: DrawSubject | None = None) -> None:
    """Runs all `CHECKS`.

    Args:
        protector: An object or a class. One without a `length` is tried on vectors of 128 values.
        draw: Makes a subject's vectors, for a protector that needs more of them than to lie close together.

    Raises:
        AssertionError: From the first check that fails, whose name says what is wrong.
    """
    case = Case(protector() if isinstance(protector, type) else protector, draw)
    for check in CHECKS:
        check(case)
