"""Subjects' names, and the text that must never be taken for a name because it may spell out a picture."""

from __future__ import annotations

import re
import unicodedata

from revoca_core.errors import InputError

# A data URL, the start of a PNG in base64, or more base64 than any name or hash has.
_ENCODED_PICTURE = re.compile(r"data:image/|;base64,|iVBORw0KGgo|[\w+/=%-]{256}", re.ASCII | re.IGNORECASE)
_BYTES_AS_TEXT = re.compile(r"[\x00-\x08]|\\x[0-9a-f]{2}.*\\x00")
_LONGEST_NAME = 1024
_LONGEST_QUOTE = 60


def may_be_picture(text: str) -> bool:
    """Whether the text may be an encoded picture, which no message may repeat."""
    return len(text) > _LONGEST_NAME or bool(_ENCODED_PICTURE.search(text) or _BYTES_AS_TEXT.search(text))


def quoted(value: object) -> str:
    """How a message shows a value that should have been a short name, and may be a misplaced picture."""
    if not isinstance(value, str):
        return f"<{type(value).__name__}>"
    hidden = len(value) > _LONGEST_QUOTE or may_be_picture(value)
    return f"<text of {len(value)} characters>" if hidden else repr(value)


def subject_name(text: str) -> str:
    """The name with its accents composed, so that it is the same however it was typed or saved."""
    if not isinstance(text, str) or may_be_picture(text):
        raise InputError(f"{quoted(text)} cannot name a subject; give a name as text, before the images")
    if not text.strip() or any(unicodedata.category(c) in ("Cc", "Cs") for c in text):
        raise InputError(f"{quoted(text)} cannot name a subject; use UTF-8 text without control characters")
    return unicodedata.normalize("NFC", text)
