"""Draws boxes on a photo."""

from __future__ import annotations

from PIL import Image, ImageDraw

from revoca_core.data.samples import PARTS
from revoca_core.finders.boxes import Boxes

_COLOURS = dict(zip(PARTS, ("#00d084", "#ffb000", "#ff4fd8"), strict=True))
_OTHER = "#40c4ff"


def draw_boxes(image: Image.Image, boxes: Boxes) -> Image.Image:
    """A colour copy of the image, with each box, its class and its score."""
    drawn = image.convert("RGB")
    pen = ImageDraw.Draw(drawn)
    line = max(1, round(max(image.size) / 400))
    for box, label, score in zip(boxes.boxes.tolist(), boxes.labels, boxes.scores, strict=True):
        colour = _COLOURS.get(label, _OTHER)
        pen.rectangle(box, outline=colour, width=line)
        text = f"{label} {score:.2f}"
        pen.text(box[:2], text, colour, anchor="ld", font_size=4 + 5 * line, stroke_width=1, stroke_fill=0)
    return drawn
