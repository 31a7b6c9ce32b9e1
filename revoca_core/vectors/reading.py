"""Reads vectors: a whole set from a .npz file or from arrays, and a few from arrays or .npy files."""

from __future__ import annotations

import dataclasses
import hashlib
import io
import os
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from natsort import natsort_keygen

from revoca_core.data.datasets import Dataset, Sample
from revoca_core.data.samples import VECTOR
from revoca_core.data.splits import Split
from revoca_core.errors import InputError
from revoca_core.images.pictures import Picture
from revoca_core.images.sources import Received, describe, is_source, receive
from revoca_core.names import quoted, subject_name
from revoca_core.paths import Place, path_of

# A .npz file, or its arrays by name: "vectors", "subjects", and if you like "names".
VectorSet: TypeAlias = Place | Mapping[str, Any]

_LENGTHS = range(2, 8192 + 1)
_LARGEST, _SMALLEST = 1e15, 1e-9  # for a vector's largest value, so that float32 holds its squared length
_IN_MEMORY = Path("<arrays>")
_UNREADABLE = (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error)


@dataclasses.dataclass(frozen=True)
class VectorSample(Sample):
    vector: np.ndarray

    @property
    def picture(self) -> Picture:
        return Received(self.key, self.vector)

    def digest(self) -> str:
        return hashlib.sha256(self.vector.astype("<f4").tobytes()).hexdigest()


def read_vector_set(source: VectorSet) -> Dataset:
    """A subject's samples keep their order. Without "names", a sample's key names its row."""
    root = _IN_MEMORY if isinstance(source, Mapping) else path_of(source).absolute()
    arrays = source if isinstance(source, Mapping) else _arrays_in(root)
    if missing := [name for name in ("vectors", "subjects") if name not in arrays]:
        found = ", ".join(map(quoted, arrays)) or "nothing"
        raise InputError(
            f"{root}: lacks the array {missing[0]!r}, and holds {found}; give vectors and subjects"
        )
    vectors = _checked(arrays["vectors"], f"{root}: vectors", dimensions=(2,))
    subjects = list(map(subject_name, _labels(arrays["subjects"], len(vectors), f"{root}: subjects")))
    keys = _labels(
        arrays.get("names", [f"row {n}" for n in range(len(vectors))]), len(vectors), f"{root}: names"
    )
    if repeated := [pair for pair, count in Counter(zip(subjects, keys, strict=True)).items() if count > 1]:
        raise InputError(
            f"{root}: {repeated[0][0]!r} has two samples named {quoted(repeated[0][1])}; rename one"
        )
    if len(set(keys)) < len(keys):
        keys = [f"{subject}/{key}" for subject, key in zip(subjects, keys, strict=True)]
    samples = [
        VectorSample(s, key, {}, vector) for s, key, vector in zip(subjects, keys, vectors, strict=True)
    ]
    natural = natsort_keygen()
    return Dataset(root, (VECTOR,), sorted(samples, key=lambda s: (natural(s.subject), s.subject)))


def with_vectors(split: Split, remedy: str) -> Split:
    """A stored split, which has no vectors, with those that its file holds now."""
    if not (root := split.dataset.root).is_file():
        raise InputError(f"{root}: the run keeps no vectors, and these are not there any more; {remedy}")
    found = {(sample.subject, sample.key): sample for sample in read_vector_set(root).samples}
    samples = [found.get((sample.subject, sample.key), sample) for sample in split.dataset.samples]
    return dataclasses.replace(split, dataset=dataclasses.replace(split.dataset, samples=samples))


def vector_list(given: Any) -> list[Picture]:
    """`picture_list` for vectors. An array or a .npy file holds one, or one in each row."""
    if isinstance(given, Received) and isinstance(given.content, np.ndarray):
        return [given]
    if isinstance(given, Iterable) and not is_source(given):
        items = [item.copy() if isinstance(item, np.ndarray) else item for item in given]
        if not items or not np.isscalar(items[0]) or is_source(items[0]):
            return [vector for item in items for vector in vector_list(item)]
        given = _checked(items, "<list>", dimensions=(1,))
    name = describe(given)
    rows = _checked(
        given if isinstance(given, np.ndarray) else _array_in(given, name), name, dimensions=(1, 2)
    )
    if rows.ndim == 1:
        return [Received(name, rows)]
    return [Received(f"{name}#{number}", row) for number, row in enumerate(rows)]


def _array_in(source: Any, name: str) -> np.ndarray:
    content = source.content if isinstance(source := receive(source), Received) else source
    try:
        with open(content, "rb") if isinstance(content, str | os.PathLike) else io.BytesIO(content) as file:  # type: ignore[arg-type]
            return np.lib.format.read_array(file, allow_pickle=False)
    except (*_UNREADABLE, TypeError, OSError) as error:
        cause = getattr(error, "strerror", None) or "not an array of numbers"
        raise InputError(f"{name}: {cause}; this run takes vectors, as arrays or .npy files") from None


def _arrays_in(path: Path) -> Mapping[str, np.ndarray]:
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path}: not a .npz file; save the arrays vectors and subjects with numpy.savez")
    try:
        with np.load(path, allow_pickle=False) as file:
            return {name: file[name] if name in ("vectors", "subjects", "names") else None for name in file}  # type: ignore[misc]
    except _UNREADABLE:
        raise InputError(
            f"{path}: damaged, too large, or holds Python objects, which are never unpickled; save it again, "
            "with text as .astype(str)"
        ) from None


def _checked(given: Any, name: str, dimensions: tuple[int, ...]) -> np.ndarray:
    """A copy as float32."""
    try:
        array = np.asarray(given)
    except ValueError:
        raise InputError(f"{name}: the rows differ in length; give vectors of one length") from None
    if (
        array.dtype.kind not in "fiub"
        or array.ndim not in dimensions
        or array.shape[-1] not in _LENGTHS
        or not array.size
    ):
        raise InputError(
            f"{name}: is {array.dtype} of shape {array.shape}; give rows of {_LENGTHS[0]} to "
            f"{_LENGTHS[-1]:,} numbers"
        )
    with np.errstate(over="ignore"):
        array = array.astype(np.float32)
    largest = np.atleast_1d(np.abs(array).max(axis=-1))
    if len(bad := np.flatnonzero(~((largest >= _SMALLEST) & (largest <= _LARGEST)))):
        raise InputError(
            f"{name}: {f'row {bad[0]} ' * (array.ndim > 1)}is not finite, is all 0, or is beyond "
            f"{_SMALLEST:g} to {_LARGEST:g} in size; leave it out, or scale it"
        )
    return array


def _labels(given: Any, count: int, name: str) -> list[str]:
    array = np.asarray(given)
    if array.shape not in ((count,), (count, 1)):
        raise InputError(f"{name}: has the shape {array.shape}; give one for each of the {count:,} vectors")
    try:
        return [_text(label) for label in array.ravel().tolist()]
    except (ValueError, TypeError, OverflowError):
        raise InputError(f"{name}: must be UTF-8 text or whole numbers, and none may be missing") from None


def _text(label: Any) -> str:
    if isinstance(label, str | bytes):
        return label if isinstance(label, str) else label.decode()
    if label != int(label):
        raise ValueError
    return str(int(label))
