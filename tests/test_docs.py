"""Runs the manual's `sh` and `python` blocks in order, on synthetic data and with small recipes."""

import glob
import re
import shlex
import shutil
from pathlib import Path

import pytest
from PIL import Image

from revoca.arguments import parser
from revoca.schemes import scheme_named
from roi_detector.recipe import RECIPES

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
    for name in re.findall(r"^    (\w+) ", command("--help")[1], re.MULTILINE):
        (example,) = commands(command(name, "--help")[1].split("example:\n  ")[1])
        assert parser().parse_args(example).command == name


def test_the_manual_works(
    faces, other_faces, knuckles, other_knuckles, hands, small, tmp_path, monkeypatch, command
):
    from revoca.synthetic.sets import write_labelled_hands

    monkeypatch.chdir(tmp_path)
    folders = {
        "faces": faces,
        "strangers": other_faces,
        "knuckles": knuckles,
        "other-knuckles": other_knuckles,
    }
    for name, folder in {**folders, "hands": hands}.items():
        Path(name).symlink_to(folder)
    Path("ada").mkdir()
    for name in ("ada/1.png", "ada/2.png", "ada/3.png", "door.png"):  # one picture, so a weak network will do
        shutil.copy(other_knuckles / "knuckle-100" / "1.png", name)
    Image.open(hands / "hand-0" / "1.png").save("hand.jpg")
    write_labelled_hands("boxes", 40, 2)
    for name, fields in small.items():
        recipes = RECIPES if name == "roi" else scheme_named(name).recipes
        monkeypatch.setitem(recipes, "fast", recipes["fast"].updated(fields))

    for page in ("docs/usage.md", "README.md", "docs/serving.md", "docs/security.md"):
        for language, block in blocks(ROOT / page):
            if language == "python":
                exec(block, {"__name__": "__main__"})
            for words in commands(block) if language == "sh" else ():
                status, _, errors = command(*words)
                assert status == 0, f"{page}: {words}: {errors}"
