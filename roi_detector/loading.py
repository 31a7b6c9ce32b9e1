"""A stored detector, ready to detect."""

from __future__ import annotations

from revoca_core.quiet import start_tensorflow
from roi_detector.detector import Detector


def load_detector(model: bytes) -> Detector:
    """`model` is what `revoca_core.models.dump_model` made of a `FasterRCNN`."""
    start_tensorflow()
    import roi_detector.network  # noqa: F401  registers the model's class
    from revoca_core.models import load_model

    return Detector(load_model(model))
