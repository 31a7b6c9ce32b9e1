"""DSE's protection step inside an exported graph. No code leaves it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from dse_tf.protector import CodeProtector
from dse_tf.sha256 import sha256
from revoca_core.packing import pack_signs


def protection(protector: CodeProtector) -> tuple[dict[str, Any], Callable[..., dict[str, tf.Tensor]]]:
    """The outputs are each crop's "digests" and "confidence", both (batch, crops)."""
    bits, crops = protector.recipe.bits, protector.recipe.crops

    def protect(vectors: tf.Tensor) -> dict[str, tf.Tensor]:
        codes = tf.reshape(pack_signs(vectors[..., :-1], bits), (-1, bits // 8))
        return {"digests": tf.reshape(sha256(codes), (-1, crops)), "confidence": vectors[..., -1]}

    return {}, protect
