"""Figures as JSON files."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from revoca_core.storage.whole_files import write_whole


def write_json(path: Path, figures: dict[str, Any]) -> None:
    """JSON has no infinity, which a decidability index can be, so that is written as null."""
    finite = json.loads(json.dumps(figures), parse_constant=lambda _: None)
    write_whole(path, json.dumps(finite, indent=2, ensure_ascii=False).encode() + b"\n")
