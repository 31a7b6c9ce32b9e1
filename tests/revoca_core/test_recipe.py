import json

import pytest

from dse_tf.recipe import FAST, PAPER
from revoca_core.errors import RevocaError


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
    assert FAST.updated(json.loads(json.dumps(PAPER.as_json()))) == PAPER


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
