"""The settings of the scheme "vectors"."""

from revoca_core.recipe import ProtectorRecipe, recipe_class


@recipe_class
class VectorsRecipe(ProtectorRecipe):
    centre: bool = True  # whether a large `common_part` is taken away, in a run that is not repeatable


RECIPES = {"fast": VectorsRecipe()}
