"""SFace, the pretrained encoder of faces."""

from __future__ import annotations

from revoca_core.encoders.litert import LiteRtEncoder

SHAPE = (112, 112, 3)
LENGTH = 128


def sface_encoder(converted: bytes) -> LiteRtEncoder:
    """From the result of `convert_sface`."""
    return LiteRtEncoder(converted, LENGTH, threads=2)
