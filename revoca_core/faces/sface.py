"""SFace, the pretrained encoder of faces."""

from __future__ import annotations

from pathlib import Path

from revoca_core.encoders.litert import LiteRtEncoder

# Holds statistics of its vectors over many people, which `benchmarks/faces/shipped.py` writes.
SHIPPED = Path(__file__).parent
SHAPE = (112, 112, 3)
LENGTH = 128


def sface_encoder(converted: bytes) -> LiteRtEncoder:
    """From the result of `convert_sface`."""
    return LiteRtEncoder(converted, LENGTH, threads=2)
