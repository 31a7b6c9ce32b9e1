"""Subjects' names."""

from __future__ import annotations

import unicodedata

from revoca_core.errors import RevocaError


def subject_name(text: str) -> str:
    """The name with its accents composed, so that it is the same however it was typed or saved."""
    if (
        not isinstance(text, str)
        or not text.strip()
        or any(unicodedata.category(c) in ("Cc", "Cs") for c in text)
    ):
        raise RevocaError(f"{text!r} cannot name a subject; use UTF-8 text without control characters")
    return unicodedata.normalize("NFC", text)
