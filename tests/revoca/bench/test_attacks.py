"""The audit's attacks on each protector. A check that cannot fail would be worthless, so some are made to."""

import dataclasses
import json
from dataclasses import dataclass

import numpy as np
import pytest

import revoca
from revoca.evaluation.auditing import thefts
from revoca.evaluation.auditing.unlinkability import unlinkability
from revoca.pipeline.protectors import protector_name
from revoca.runs.contents import Row, RunContents
from revoca_core.data.samples import Layout
from revoca_core.protectors.biohash.protector import BioHash
from revoca_core.protectors.commitment.protector import Commitment
from revoca_core.protectors.hashing.iom import IndexOfMax
from tests.synthetic_vectors import QUICK, people, samples


@pytest.fixture(autouse=True)
def small_hauls(monkeypatch):
    monkeypatch.setattr(thefts, "_TEMPLATES", 320)


def audited(folder, arrays=None, **fields):
    arrays = arrays or people(range(80), length=32)
    return revoca.train("vectors", arrays, folder / "run", repeatable=True, **fields).audit(data=arrays)


@pytest.mark.parametrize(
    ("protector", "fields"),
    [("biohash", {"bits": 512}), ("iom", {}), ("mlp-hash", {"bits": 256}), ("commitment", {"bits": 12})],
)
def test_the_key_opens_every_protector_unless_the_token_is_held(protector, fields, tmp_path):
    audit = audited(tmp_path, protector=protector, **QUICK.get(protector, {}), **fields)
    figures, verdicts = audit.figures, {finding.key: finding.verdict for finding in audit.findings}
    assert min(figures[key] for key in ("d_sys_with_key", "accepted_from_one", "accepted_from_several")) > 0.8
    assert 0 < figures["seconds_from_several"] <= figures["seconds_from_one"]
    for key in (
        "d_sys_keys",
        "d_sys_reissue",
        "d_sys_held",
        "accepted_without_key",
        "accepted_held",
        "forged_rows",
    ):
        assert figures[key] < 0.1 and verdicts[key] == "good", key
    curve = json.loads((audit.page.parent / "attacks.json").read_text())["d_sys_held"][0]
    assert np.dot(curve["mated"], curve["d"]) == pytest.approx(figures["d_sys_held"])


@dataclass(frozen=True, kw_only=True)
class OnlyShuffled(BioHash):
    def held_by(self, token):
        return self


def test_a_held_shuffle_would_leave_the_magnitudes_to_the_key(tmp_path):
    arrays = people(range(80), length=32)
    arrays["vectors"] **= 3
    held = {f.key: f for f in audited(tmp_path, arrays, protector=OnlyShuffled(rows=1)).findings}[
        "d_sys_held"
    ]
    assert held.value > 0.5 and held.linkages[0].method == "sorted magnitudes"
    assert audited(tmp_path / "real", arrays, bits=1024).figures["d_sys_held"] < 0.1


@pytest.mark.parametrize(
    "protector", [BioHash(bits=128), IndexOfMax(matrices=32), Commitment(bits=12)], ids=protector_name
)
def test_a_missing_part_does_not_link_templates(protector):
    hands = np.stack([samples(person, 2, 24)[None] for person in range(40)])
    hands[::4, :, 1] = np.nan
    protector = dataclasses.replace(protector, layout=Layout(1, ("major", "nail")), length=24)
    haul = thefts.Haul.of(protector, thefts.Victims(list(hands), [], hands[:0, 0]), key=True, held=True)
    assert unlinkability("", "", "", haul, inverting=False).value < 0.07


def test_too_few_people_give_no_rate_of_accepts(tmp_path):
    figures = audited(tmp_path, people(range(2), 1), bits=64).figures
    assert [figures[f"accepted_{key}"] for key in ("without_key", "from_one", "held")] == [None] * 3


def test_the_audit_catches_a_seal_that_is_not_checked(tmp_path, monkeypatch):
    monkeypatch.setattr(RunContents, "checked", lambda _, *row: Row(*row[:3]))
    assert audited(tmp_path, people(range(4)), bits=64).figures["forged_rows"] == 1
