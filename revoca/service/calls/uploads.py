"""From uploaded files to the pictures that a run takes."""

from __future__ import annotations

import re
from collections.abc import Sequence

from revoca.pipeline.pipeline import Pipeline
from revoca_core.data.samples import VECTOR
from revoca_core.errors import InputError
from revoca_core.images.pictures import Picture
from revoca_core.images.sources import Received


def pictures_in(uploads: Sequence[Received], pipeline: Pipeline) -> list[Picture]:
    """In a run of cropped parts, a file's name says its part, and each part's first file is of one sample."""
    parts = pipeline.finder.takes
    if parts == (VECTOR,):
        from revoca_core.vectors.reading import vector_list

        return vector_list(uploads)
    if len(parts) == 1:
        return list(uploads)
    by_part: dict[str, list[Received]] = {}
    for upload in uploads:
        if len(named := set(re.findall("[a-z]+", upload.name.lower())) & set(parts)) != 1:
            raise InputError(f"{upload.name}: put one of {', '.join(parts)} in the name of each file")
        by_part.setdefault(named.pop(), []).append(upload)
    if len(set(map(len, by_part.values()))) > 1:
        raise InputError("the parts have different numbers of files; give each part once for each sample")
    return [dict(zip(by_part, files, strict=True)) for files in zip(*by_part.values(), strict=True)]


def one_picture_in(uploads: Sequence[Received], pipeline: Pipeline) -> Picture:
    """Several would be several guesses in one try."""
    if len(pictures := pictures_in(uploads, pipeline)) != 1:
        raise InputError(f"this call takes one sample, and got {len(pictures):,}; call it for each")
    return pictures[0]
