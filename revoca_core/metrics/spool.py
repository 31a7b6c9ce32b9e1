"""Keeps scores out of memory, because their number grows with the square of a data set."""

from __future__ import annotations

import tempfile
import weakref
from typing import Any

import numpy as np


class Spool:
    """A float32 matrix in a nameless temporary file. It grows by rows, and indexing it gives arrays.

    >>> spool = Spool(2)
    >>> spool.append(np.arange(6))
    >>> spool.shape, spool[1:, 0].tolist()
    ((3, 2), [2.0, 4.0])
    """

    def __init__(self, columns: int) -> None:
        self.shape: tuple[int, ...] = (0, columns)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, rows: np.ndarray) -> None:
        self._file.seek(0, 2)
        self._file.write(rows.astype(np.float32).tobytes())
        self._file.flush()
        self.shape = (self.shape[0] + rows.size // self.shape[1], self.shape[1])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> np.ndarray:
        # The mapping ends with each read, so that the pages read do not pile up in the process.
        return np.array(np.memmap(self._file, np.float32, "r", shape=self.shape)[key])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)
