import csv
import json
import os
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import auc, roc_auc_score

import revoca
from revoca.report.html import percent
from revoca.synthetic.knuckles import draw_knuckle
from revoca.synthetic.sets import write_subjects

NAMES = ["<b>", "=1+1", 'a, "b"', "007", "$é名$"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.mark.plots
def test_dse_is_reported_in_both_scenarios_with_strangers_and_score_files(dse, other_faces, command):
    status, output, _ = command("evaluate", dse.path, "--scores", "--strangers", other_faces)
    folder = dse.path / "report"
    assert status == 0 and str(folder / "report.html") in output
    figures = json.loads((folder / "metrics.json").read_text())["conditions"]
    for name in ("scenario1", "scenario2"):
        assert (figures[name]["genuine"], figures[name]["impostor"]) == (30, 30 * 14)
        assert figures[name]["rank1"] > 0.9 and figures[name]["strangers"]["impostor"] == 300 * 15
    with open(folder / "scores" / "scenario1.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["bio_ref_subject_id", "probe_subject_id", "probe_key", "score"]
    genuine = [row["bio_ref_subject_id"] == row["probe_subject_id"] for row in rows]
    curve = revoca.evaluate(dse).results["dse"].conditions["scenario1"].roc
    assert roc_auc_score(genuine, [float(row["score"]) for row in rows]) == pytest.approx(
        auc(curve.far, 1 - curve.frr)
    )


@pytest.mark.plots
def test_the_stolen_token_score_is_the_one_that_verify_gives(fdfnet):
    result = revoca.evaluate(fdfnet, bits=[64]).results["fdfnet"]
    assert {"stolen_token", "own_token", "token_only", "unprotected", "stolen_token@64"} <= set(
        result.conditions
    )
    decisions = fdfnet.verify_each("knuckle-1", [probe.files for probe in result.trial.probes[:20]])
    assert [d.score for d in decisions] == pytest.approx(
        result.conditions["stolen_token"].matrix[:20, 1], abs=0.003
    )


@pytest.mark.parametrize(
    ("name", "deciding"), [("dse", "weighted"), ("fast", "stolen_token"), ("hand", "stolen_token")]
)
def test_the_report_leads_with_what_verify_decides(name, deciding, pinned):
    run = revoca.load(pinned / name)
    run.calibrate(far=0.02)
    evaluation = revoca.evaluate(run)
    probes, conditions = evaluation.results[name].trial.probes, evaluation.metrics["conditions"]
    decisions = [run.verify_each(subject, [probe.files for probe in probes]) for subject in run.subjects()]
    accepted = np.array([[d.accepted for d in row] for row in decisions])
    own = np.array([[probe.subject == subject for probe in probes] for subject in run.subjects()])
    expected = {
        "threshold": decisions[0][0].threshold,
        "frr": 1 - accepted[own].mean(),
        "far": accepted[~own].mean(),
    }
    assert [label for label, row in conditions.items() if "in_force" in row] == [deciding]
    assert conditions[deciding]["in_force"] == pytest.approx(expected, abs=0.002)
    assert all("eer_threshold" in row for row in conditions.values())
    text = Page(evaluation.report.read_text()).text
    assert text.index(f"False rejects by verify{percent(expected['frr'])}") < text.index("Equal error rate")


def test_other_data_is_enrolled_and_probed_without_changing_the_run(fdfnet, other_knuckles, tmp_path):
    before = {path: path.read_bytes() for path in fdfnet.path.glob("*")}
    figures = revoca.evaluate(fdfnet, data=other_knuckles, out=tmp_path / "out").metrics["conditions"][
        "stolen_token"
    ]
    assert (figures["genuine"], figures["impostor"]) == (40, 760) and figures["eer"] < 0.15
    assert before == {path: path.read_bytes() for path in fdfnet.path.glob("*")}


def test_dse_refuses_what_it_cannot_measure(dse, other_faces, refused):
    assert "--strangers" in refused("evaluate", dse.path, "--data", other_faces)
    assert "--bits" in refused("evaluate", dse.path, "--bits", "128")


@pytest.fixture
def oddly_named(small, tmp_path, no_training):
    """One probe of each subject shows the next, so that all of them are among those who fail most."""
    data = write_subjects(tmp_path / "data", "knuckle", range(len(NAMES)), 12)
    for number, name in enumerate(NAMES):
        (data / f"knuckle-{number}").rename(data / name)
        Image.fromarray(draw_knuckle((number + 1) % len(NAMES), 20)).save(data / name / "11.png")
    return revoca.train("fdfnet", data, tmp_path / "<script>$x$", shots=1, **small["fdfnet"])


@pytest.mark.plots
def test_names_stay_text_in_a_comparison_and_its_score_files(oddly_named, fdfnet, dse):
    evaluation = revoca.evaluate(oddly_named, fdfnet, dse, scores=True)
    assert list(evaluation.metrics["runs"]) == ["<script>$x$", "fdfnet", "dse"]
    page = Page(evaluation.report.read_text())
    assert all(name in page.text for name in NAMES) and "script" not in dict(page.tags)
    assert all(a["src"].startswith("data:image/svg") for tag, a in page.tags if tag == "img")
    with open(next(evaluation.report.parent.glob("scores/1-*/stolen_token.csv")), newline="") as file:
        cells = np.array(list(csv.reader(file))[1:])
    assert (
        set(cells[:, 0]) == {*NAMES, "'=1+1", "'007"} - {"=1+1", "007"}
        and not np.char.startswith(cells, "=").any()
    )


def test_changed_data_is_noticed_and_moved_data_is_found_again(oddly_named, tmp_path, refused):
    before = revoca.evaluate(oddly_named).metrics
    moved = shutil.copytree(tmp_path / "data", tmp_path / "moved")
    shutil.copy(moved / "007" / "1.png", tmp_path / "data" / "007" / "2.png")
    assert "changed since training (007/2.png)" in refused("evaluate", oddly_named.path)
    assert revoca.evaluate(oddly_named, data=moved).metrics == before


@pytest.mark.slow
@pytest.mark.plots
@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_both_pages_open_in_a_browser(fdfnet, tmp_path):
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += [
        "--disable-background-networking",
        "--disable-component-update",
        f"--user-data-dir={tmp_path}/profile",
    ]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    # The browser's own script measures each plot, which has a size only if it could be drawn.
    probe = (
        "<script>onload = () => document.title = [...document.images].map(i => i.naturalWidth > 0)</script>"
    )
    for page, plots, words in (
        (revoca.evaluate(fdfnet).report, 9, "Rank-1"),
        (fdfnet.audit().page, 8, "ISO/IEC 24745"),
    ):
        (copy := tmp_path / page.name).write_text(probe + page.read_text())
        shown = subprocess.run(
            ["chromium", *flags, "--dump-dom", copy.as_uri()], capture_output=True, text=True, timeout=60
        )
        assert (
            f"<title>{','.join(['true'] * plots)}</title>" in shown.stdout
            and words in Page(shown.stdout).text
        )


def test_a_revoked_subjects_photos_may_go_and_the_rest_is_never_called_unseen(oddly_named, tmp_path):
    oddly_named.revoke("007")
    shutil.rmtree(tmp_path / "data" / "007")
    assert revoca.evaluate(oddly_named).metrics["data"]["subjects"] == 4
    (tmp_path / "data" / "<b>" / "12.png").unlink()
    evaluation = revoca.evaluate(oddly_named, data=tmp_path / "data")
    assert evaluation.metrics["data"]["files that the network was trained on"] == 4
    assert "never saw" not in evaluation.report.read_text()


def test_subjects_added_to_the_training_folder_are_evaluated_too(oddly_named, tmp_path):
    write_subjects(tmp_path / "data", "knuckle", (50, 51), 12)
    assert revoca.evaluate(oddly_named).metrics["data"]["subjects"] == len(NAMES)
    assert revoca.evaluate(oddly_named, data=tmp_path / "data").metrics["data"]["subjects"] == len(NAMES) + 2


def test_dse_says_that_it_leaves_added_subjects_out(dse, faces, tmp_path, command):
    more = write_subjects(shutil.copytree(faces, tmp_path / "more"), "face", (300,), 12)
    status, _, errors = command("evaluate", dse.path, "--data", more)
    assert status == 0 and "leaving out 1 subjects" in errors


@pytest.mark.parametrize("flag", ["--data", "--strangers"])
def test_a_folder_of_other_parts_is_named_once(flag, fdfnet, tmp_path, refused):
    for part in ("major", "minor"):
        write_subjects(tmp_path / "parts" / part, "knuckle", (70, 71), 4)
    assert refused("evaluate", fdfnet.path, flag, tmp_path / "parts").endswith(
        "parts: has the part folders major, minor, but the run takes one image a sample; name such a folder"
    )


@pytest.mark.parametrize("spoil", [lambda path: path.unlink(), lambda path: path.write_text("{")])
def test_a_report_is_written_without_the_history(spoil, fdfnet, command):
    spoil(fdfnet.path / "history.json")
    status, _, errors = command("evaluate", fdfnet.path)
    assert status == 0 and "history.json: missing or damaged" in errors
    assert "stolen_token" in (fdfnet.path / "report" / "report.html").read_text()
