"""Section 2.1: Augmentor's zoom, random distortion, illumination and rotation."""

from __future__ import annotations

import random

import Augmentor
import numpy as np
from PIL import Image
from tqdm import tqdm


def augmented_views(images: np.ndarray, views: int, seed: int) -> np.ndarray:
    """From (images, height, width) uint8 to (views, images, height, width). The seed fixes the result."""
    pipeline = Augmentor.Pipeline()
    pipeline.zoom(0.5, min_factor=1.0, max_factor=1.15)
    pipeline.random_distortion(0.5, grid_width=4, grid_height=3, magnitude=2)
    pipeline.random_brightness(0.5, min_factor=0.7, max_factor=1.2)
    pipeline.rotate(0.5, max_left_rotation=4, max_right_rotation=4)
    result = np.empty((views, *images.shape), np.uint8)
    # Augmentor draws from the global generators of both Python and NumPy.
    states = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        for index, image in enumerate(tqdm(images, "augmenting", disable=None, leave=False)):
            for view in range(views):
                pictures = [Image.fromarray(image)]
                for operation in pipeline.operations:
                    if random.random() < operation.probability:
                        pictures = operation.perform_operation(pictures)
                result[view, index] = np.asarray(pictures[0])
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
    return result
