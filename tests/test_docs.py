"""Runs the manual's `sh` and `python` blocks in order, on synthetic data and with small recipes."""

import glob
import re
import shlex
import shutil
from pathlib import Path

import joblib
import pytest
from PIL import Image

import revoca
from revoca.cli.arguments import parser
from revoca.pipeline.schemes import scheme_named
from revoca.synthetic.sets import write_labelled_hands, write_subjects
from revoca.training.plan import TrainingPlan
from tests.portraits import view, write_people
from tests.rates import accepted_shares

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMAND = re.compile(r"^(?:revoca |python (?=train.py|evaluate.py))(.*)", re.MULTILINE)


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(block):
    for line in COMMAND.findall(block):
        name, *words = shlex.split(line, comments=True)
        yield [name.removesuffix(".py"), *(found for word in words for found in glob.glob(word) or [word])]  # noqa: PTH207


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_parses_and_every_link_leads_somewhere(page):
    for _, block in blocks(page):
        for words in commands(block):
            assert parser().parse_args(words).command == words[0]
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / target).exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.MULTILINE)
            assert anchor in [re.sub("[',]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_example_in_each_commands_help_parses(command):
    for name in re.findall(r"^    ([\w-]+) ", command("--help")[1], re.MULTILINE):
        (example,) = commands(command(name, "--help")[1].split("example:\n  ")[1])
        assert parser().parse_args(example).command == name


def test_the_new_protector_of_the_architecture_page_guards_a_door(
    knuckles, small, tmp_path, monkeypatch, no_training
):
    protector, use = (
        block for language, block in blocks(ROOT / "docs/architecture.md") if language == "python"
    )
    assert len(protector.splitlines()) < 40
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("knuckles").symlink_to(knuckles)
    Path("random_signs.py").write_text(protector)
    recipes = scheme_named("fdfnet").training.recipes()
    monkeypatch.setitem(recipes, "fast", recipes["fast"].updated(small["fdfnet"]))
    exec(use, {})

    run, photos = revoca.load("runs/signs"), sorted(knuckles.glob("knuckle-3/*"))
    assert [bool(run.verify(subject, photos[0])) for subject in ("knuckle-3", "knuckle-4")] == [True, False]
    with pytest.raises(revoca.RefusedError, match="match 'knuckle-3'"):
        run.enroll("alias", photos)
    figures = run.audit().figures
    assert figures["d_sys_reissue"] < 0.1 and figures["revoked_matches"] < 0.01 and figures["leak"] is None
    with pytest.raises(revoca.UnsupportedError, match="no form in TensorFlow ops"):
        run.export("models")


def test_the_paths_that_the_docs_name_exist():
    named = re.findall(
        r"`((?:revoca|revoca_core|\w+_tf|roi_detector|tests|benchmarks)/[\w./]*(?<!\.key))`",
        "".join(page.read_text() for page in PAGES),
    )
    assert len(named) > 20 and not [path for path in named if not (ROOT / path).exists()]


@pytest.fixture
def networks_trained_once(monkeypatch):
    """The README and the manual train FDFNet alike, and it depends on no secret."""
    train, networks = TrainingPlan._train_encoder, {}

    def remembered(plan, data, trainer, stage):
        tokens = data.tokens if plan.recipe.protector == "dse_hash" else None
        if (key := joblib.hash([plan.recipe.as_json(), data.samples, data.owners, tokens])) not in networks:
            networks[key] = train(plan, data, trainer, stage)
        return networks[key]

    monkeypatch.setattr(TrainingPlan, "_train_encoder", remembered)


@pytest.fixture
def pinned_detector(detector, monkeypatch):
    """`test_faster_rcnn.py` and the notebook on hands train real ones."""
    monkeypatch.setattr("roi_detector.training.fit.fit_detector", lambda *_: detector.keras_model())


@pytest.mark.slow
@pytest.mark.usefixtures("networks_trained_once", "pinned_detector")
def test_the_manual_works(other_faces, other_knuckles, face_models, small, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("REVOCA_MODELS", str(face_models))
    write_people(Path("people"))
    for number, name in enumerate(("a1.jpg", "a2.jpg", "a3.jpg", "webcam.jpg")):
        view("grace", number).save(name)
    write_subjects("faces", "face", range(20), 22)
    write_subjects("knuckles", "knuckle", range(40), 16)
    hands = write_subjects("hands", "hand", range(6), 5)
    folders = {"strangers": other_faces, "other-knuckles": other_knuckles}
    for name, folder in folders.items():
        Path(name).symlink_to(folder)
    Path("ada").mkdir()
    for name in ("ada/1.png", "ada/2.png", "ada/3.png", "door.png"):  # one picture, so a weak network will do
        shutil.copy(other_knuckles / "knuckle-100" / "1.png", name)
    Image.open(hands / "hand-0" / "1.png").save("hand.jpg")
    write_labelled_hands("boxes", 2, 2)
    for name in ("dse", "fdfnet"):
        recipes = scheme_named(name).training.recipes()
        monkeypatch.setitem(recipes, "fast", recipes["fast"].updated(small[name]))

    manual = ("faces", "protectors", "service", "records", "comparing", "serving", "security")
    for page in ("docs/usage.md", "README.md", *(f"docs/{name}.md" for name in manual)):
        for language, block in blocks(ROOT / page):
            if language == "python":
                exec(block, {"__name__": "__main__"})
            for words in commands(block) if language == "sh" else ():
                status, _, errors = command(*words)
                assert status == 0, f"{page}: {words}: {errors}"

    doors = {
        other_faces: revoca.load("runs/faces", key_file="keys/new.key"),
        other_knuckles: revoca.load("runs/door"),
    }
    for strangers, run in doors.items():
        own, others = accepted_shares(run, strangers)
        assert run.calibrate().source == "held-out subjects" and own > 0.5 and others < 0.02
