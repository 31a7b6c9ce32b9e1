import dataclasses

import numpy as np
import pytest

from dse_tf.hashing.codes import code_of
from dse_tf.hashing.protector import CodeHash
from revoca.pipeline.protectors import PROTECTORS, protector_named
from revoca_core.data.samples import PARTS, Layout
from revoca_core.protectors import contract
from revoca_core.protectors.biohash.protector import BioHash
from revoca_core.protectors.commitment.protector import Commitment
from revoca_core.protectors.hashing.iom import IndexOfMax
from revoca_core.protectors.hashing.mlp_hash import MlpHash


def learnt_code(token, rng):
    """What a DSE network gives for a subject whom it has learnt: logits, and a confidence."""
    logits = (code_of(token, 128) - 0.5) * rng.uniform(1, 5, (4, 1, 6, 128))
    return np.concatenate([logits, rng.uniform(0.5, 1, (4, 1, 6, 1))], axis=-1).astype(np.float32)


def biohash(layout, projection="shuffled", kind=BioHash):
    return kind(layout=layout, length=64, run_token=b"run", bits=256, projection=projection)


CASES = {
    "biohash": (biohash(Layout()), None),
    "biohash of the paper": (biohash(Layout(), "own"), None),
    "biohash of a hand": (biohash(Layout(4, PARTS)), None),
    "biohash by the sum rule": (biohash(Layout(4, PARTS, summed=3), "own"), None),
    "iom": (IndexOfMax(matrices=64, length=32), None),
    "iom of a finger": (IndexOfMax(matrices=64, length=32, layout=Layout(1, PARTS)), None),
    "mlp-hash": (MlpHash(length=32), None),
    "commitment": (Commitment(bits=14, kibibytes=8), None),
    "commitment of a hand": (
        Commitment(bits=12, kibibytes=8, length=32, layout=Layout(2, PARTS, summed=3)),
        None,
    ),
    "dse_hash": (
        CodeHash(layout=Layout(), length=129, run_token=b"", bits=128, crops=6, weighted=True),
        learnt_code,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_protector_keeps_the_contract(name):
    contract.check_protector(*CASES[name])


def test_every_protector_has_a_case():
    assert set(map(protector_named, PROTECTORS)) == {type(protector) for protector, _ in CASES.values()}


class ChangedGallery:
    def __init__(self, gallery, change):
        self.score = lambda vectors: change(gallery.score(vectors), vectors)


def scoring(change):
    return {"gallery": lambda self, *enrolled: ChangedGallery(BioHash.gallery(self, *enrolled), change)}


def padded(padding):
    return {
        "enrol": lambda self, vectors, token: BioHash.enrol(self, vectors, token) + padding(vectors, token),
        "gallery": lambda self, templates, tokens: BioHash.gallery(
            self, [t[:396] for t in templates], tokens
        ),
    }


FAULTS = {
    contract.templates_are_bytes_of_one_size: padded(lambda vectors, _: bytes(len(vectors))),
    contract.a_template_holds_neither_the_token_nor_a_vector: padded(lambda _, token: token),
    contract.scores_are_float32_from_zero_up: scoring(lambda scores, _: scores - 1),
    contract.every_subject_scores_above_every_impostor: scoring(lambda scores, _: 1 - scores),
    contract.a_score_depends_on_one_probe_and_one_template_alone: scoring(lambda s, _: s / s.max()),
    contract.an_empty_gallery_gives_no_scores: scoring(lambda s, _: s if s.size else s.ravel()),
    contract.a_revoked_template_does_not_match_its_successor: {
        "enrol": lambda self, vectors, _: BioHash.enrol(self, vectors, b"always the same"),
        "gallery": lambda self, templates, tokens: BioHash.gallery(
            self, templates, [b"always the same"] * len(tokens)
        ),
    },
    contract.a_missing_region_never_raises_a_score: scoring(lambda s, vectors: s + np.isnan(vectors).any()),
    contract.the_stored_settings_give_the_same_scores: {
        "__post_init__": lambda self: object.__setattr__(self, "run_token", np.random.default_rng().bytes(32))
    },
    contract.the_report_measures_what_verify_scores: scoring(lambda scores, _: scores / 2),
    contract.calibration_sees_no_lower_scores_than_verify: {
        "calibration_gallery": lambda self, enrolled: ChangedGallery(
            self.trial_gallery(enrolled), lambda s, _: s - 0.01
        )
    },
    contract.a_held_token_gives_a_template_that_owes_nothing_to_the_run: {"held_by": lambda self, _: self},
}


@pytest.mark.parametrize("check", contract.CHECKS)
def test_each_check_catches_its_fault(check):
    faulty = dataclasses.dataclass(frozen=True, kw_only=True)(type("Faulty", (BioHash,), FAULTS[check]))
    case = contract.Case(biohash(Layout(4, PARTS), kind=faulty))
    with pytest.raises(AssertionError):
        check(case)
