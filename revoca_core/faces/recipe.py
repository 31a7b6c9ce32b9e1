"""The settings of the scheme "face"."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BeforeValidator, PositiveFloat

from revoca_core.recipe import ProtectorRecipe, Several, recipe_class

_ONE_OR_SEVERAL = BeforeValidator(lambda given: (given,) if isinstance(given, int | float) else given)


@recipe_class
class FaceRecipe(ProtectorRecipe):
    # An ONNX file of your own in place of SFace. It gets (pixels − mean) / std, from pixels in 0..255.
    encoder: Annotated[str, BeforeValidator(str)] = ""
    input_mean: Annotated[Several[float], _ONE_OR_SEVERAL] = (0.0,)  # one value, or one for each channel
    input_std: Annotated[Several[PositiveFloat], _ONE_OR_SEVERAL] = (1.0,)
    input_order: Literal["RGB", "BGR"] = "RGB"

    def __post_init__(self) -> None:
        for name in ("input_mean", "input_std"):
            self.require(name, len(getattr(self, name)) in (1, 3), "one value or three")
        for name in ("input_mean", "input_std", "input_order"):
            unset = getattr(self, name) == self.__dataclass_fields__[name].default
            self.require(name, unset or bool(self.encoder), "left out, unless you name an encoder")


RECIPES = {"fast": FaceRecipe()}
