"""Section 2.1: Augmentor's zoom, random distortion, illumination and rotation."""

from __future__ import annotations

import random

import Augmentor
import numpy as np
from PIL import Image


def augmented(images: np.ndarray, numbers: np.ndarray, seed: int) -> np.ndarray:
    """One view of each image, (images, height, width) or (images, height, width, 3) uint8.

    The seed and an image's entry in `numbers` fix its view, so every epoch makes the same views again and
    none is kept.
    """
    pipeline = Augmentor.Pipeline()
    pipeline.zoom(0.5, min_factor=1.0, max_factor=1.15)
    pipeline.random_distortion(0.5, grid_width=4, grid_height=3, magnitude=2)
    pipeline.random_brightness(0.5, min_factor=0.7, max_factor=1.2)
    pipeline.rotate(0.5, max_left_rotation=4, max_right_rotation=4)
    views = np.empty_like(images)
    # Augmentor draws from the global generators of both Python and NumPy.
    states = random.getstate(), np.random.get_state()
    try:
        for index, number in enumerate(numbers.tolist()):
            random.seed(f"{seed} {number}")
            np.random.seed(random.getrandbits(32))
            pictures = [Image.fromarray(images[index])]
            for operation in pipeline.operations:
                if random.random() < operation.probability:
                    pictures = operation.perform_operation(pictures)
            views[index] = np.asarray(pictures[0])
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
    return views
