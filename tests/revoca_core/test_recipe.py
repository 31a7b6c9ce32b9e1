import json

import numpy as np
import pytest

from dse_tf.recipe import FAST, PAPER, DseRecipe
from fdfnet_tf.recipe import FdfnetRecipe
from revoca.api.run import opened
from revoca_core.errors import RevocaError
from revoca_core.recipe import recipe_class


def test_text_becomes_the_fields_type():
    recipe = FAST.updated(
        {"epochs": "0.5", "units": "64,32", "calibrate": "False", "rotation": "2.5", "bits": "512"}
    )
    assert (recipe.epochs, recipe.units, recipe.calibrate, recipe.rotation, recipe.bits) == (
        0.5,
        (64, 32),
        False,
        2.5,
        512,
    )


def test_a_recipe_comes_back_from_its_json():
    assert type(FAST).from_json(json.loads(json.dumps(PAPER.as_json()))) == PAPER


@pytest.mark.parametrize(
    "fields",
    [
        {"epoch": 1},
        {"epochs": "many"},
        {"epochs": 0},
        {"epochs": "nan"},
        {"bits": 100},
        {"bits": 64},
        {"bits": 256.5},
        {"dropout": 2},
        {"units": "0"},
    ],
)
def test_a_bad_field_is_named(fields):
    with pytest.raises(RevocaError, match=next(iter(fields))):
        FAST.updated(fields)


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("dropout", ".5", 0.5),
        ("dropout", np.float32(0.5), 0.5),
        ("epochs", " 1e-3 ", 0.001),
        ("bits", np.int64(512), 512),
        ("min_epoch", "16_000", 16_000),
        ("size", "(60, 64)", (60, 64)),
        ("size", np.array([60, 64]), (60, 64)),
        ("units", "[64]", (64,)),
        ("calibrate", "TRUE", True),
        ("calibrate", np.False_, False),
    ],
)
def test_values_are_taken_as_people_write_them(name, given, expected):
    assert json.dumps(getattr(FAST.updated({name: given}), name)) == json.dumps(expected)


def test_a_function_of_ours_has_one_stored_name_however_it_was_given():
    given = ("paper", "dse_tf.networks:paper_network", PAPER.network)
    assert {FAST.updated({"network": one}).as_json()["network"] for one in given} == {"paper"}
    assert FAST.updated({"network": "mine:build"}).as_json()["network"] == "mine:build"


def test_a_stored_recipe_outlives_fields_that_come_and_go():
    @recipe_class
    class Later(DseRecipe):
        sharpened: float = 0.0

    later = Later.from_json({**PAPER.as_json(), "since_removed": 1})
    assert later.as_json() == {**PAPER.as_json(), "sharpened": 0}


def test_a_released_paper_recipe_owes_nothing_to_todays_fast_one(format_1):
    stored = opened(format_1 / "paper", format_1 / "test-only.key").settings["fields"]
    assert (stored["network"], stored["prepare"]) == ("paper", "local_contrast")
    added = {
        "flawed": 0,
        "centre": True,
        "protector": "biohash",
        "protector_settings": [],
        "colour": False,
        "frozen": False,
    }
    assert FdfnetRecipe.from_json(stored).as_json() == {**stored, **added}
