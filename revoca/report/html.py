"""Fills a page template. Every value is escaped, and every figure is placed inside the page."""

from __future__ import annotations

import base64
import io
import warnings
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from revoca_core.storage.whole_files import write_whole
from revoca_core.wording import duration, percent


def write_page(path: Path, **values: Any) -> Path:
    """The template is the one with the page's own file name."""
    loader = jinja2.PackageLoader("revoca.report")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters.update(percent=percent, duration=duration, embedded=_embedded)
    write_whole(path, environment.get_template(path.name).render(values).encode(errors="backslashreplace"))
    return path


def _embedded(figure: Figure) -> str:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
