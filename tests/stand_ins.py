"""Plain parts that need no training and no disk. They also show that the interfaces take other members."""

import contextlib
import copy
import fnmatch
import sqlite3
import threading
from dataclasses import dataclass

import numpy as np

from dse_tf.hashing.codes import code_of
from revoca_core.storage.ledger import Ledger
from revoca_core.storage.parts import StoredPart
from revoca_core.storage.vault import NoTablesError, erase_rows


def unit_rows(regions):
    rows = regions.reshape(len(regions), np.prod(regions.shape[1:])).astype(np.float32)
    rows -= rows.mean(axis=1, keepdims=True)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)


@dataclass
class PixelEncoder:
    """The vector is the region's own pixels."""

    length: int
    classifies, version = False, 1

    def encode(self, regions):
        return unit_rows(regions)

    def stored(self):
        return StoredPart("pixels", self.version, {"length": self.length})

    @classmethod
    def restore(cls, part):
        return cls(**part.settings)


@dataclass
class NearestCode:
    """Stands for a DSE network. It gives the nearest training image's code, as sure as that is near."""

    images: np.ndarray
    codes: np.ndarray
    crops: int
    classifies, version = False, 1

    @classmethod
    def learn(cls, recipe, data, wrong=()):
        """One bit of the codes of the `wrong` owners is learnt wrong."""
        codes = np.stack([code_of(token, recipe.bits) for token in data.tokens])
        codes[list(wrong), 0] ^= 1
        return cls(data.samples.pixels[:, 0], codes[data.owners], recipe.crops)

    @property
    def length(self):
        return self.codes.shape[1] + 1

    def encode(self, regions):
        alike = unit_rows(regions) @ unit_rows(self.images).T
        vectors = np.column_stack([self.codes[alike.argmax(axis=1)] - 0.5, alike.max(axis=1).clip(0)])
        return np.repeat(vectors[:, None].astype(np.float32), self.crops, axis=1)

    def stored(self):
        arrays = {"images": self.images, "codes": self.codes}
        return StoredPart("nearest_code", self.version, {"crops": self.crops}, arrays)

    @classmethod
    def restore(cls, part):
        return cls(**part.arrays, **part.settings)


PARTS = {"pixels": "tests.stand_ins:PixelEncoder", "nearest_code": "tests.stand_ins:NearestCode"}


class MemoryTables:
    def __init__(self):
        self.values, self.by_subject, self.places, self.history = {}, {}, {}, []

    def value(self, name):
        return self.values.get(name)

    def set_value(self, name, value):
        self.values[name] = value

    def subjects(self):
        return list(self.by_subject)

    def rows(self, subject=None):
        return (row for name, row in self.by_subject.items() if subject in (None, name))

    def indexed_row(self, subject):
        return self.by_subject.get(subject)

    def put(self, rows):
        for row in rows:
            self.by_subject[row[0]] = row
            self.history.append(self.places.setdefault(row[0], len(self.history)))

    def remove(self, subjects):
        for subject in set(subjects) & self.places.keys():
            del self.by_subject[subject]
            self.history.append(self.places.pop(subject))

    def clear(self):
        self.remove(self.subjects())

    def rows_after(self, place, count):
        after = [(at, self.by_subject[s]) for s, at in self.places.items() if place is None or at > place]
        return dict(after[:count])

    def version(self):
        return b"%d" % len(self.history)

    def changes(self, since):
        rows = self.rows_after(None, len(self.places))
        return {place: rows.get(place) for place in self.history[int(since) :]}


class MemoryFiles:
    def __init__(self):
        self.by_name = {}

    def read(self, name):
        return self.by_name.get(name)

    def write(self, name, data, *, replace=True):
        if name in self.by_name and not replace:
            raise FileExistsError(name)
        self.by_name[name] = data

    def names(self, pattern):
        return [n for n in fnmatch.filter(self.by_name, pattern) if n.count("/") == pattern.count("/")]

    def remove(self, name):
        self.by_name.pop(name, None)


class MemoryStatements:
    def __init__(self):
        self.db = sqlite3.connect(":memory:", check_same_thread=False)
        self.db.executescript(
            "CREATE TABLE revoca_entries (kind, name, value, PRIMARY KEY (kind, name));"
            "CREATE TABLE revoca_events (number PRIMARY KEY, value)"
        )
        self.repeat = self.db.executemany

    def query(self, statement, *values):
        return self.db.execute(statement, values).fetchall()


class MemoryVault:
    location, folder = "memory", None

    def __init__(self):
        self.files, self._tables, self._statements = MemoryFiles(), None, MemoryStatements()
        self._turn, self._training = threading.RLock(), threading.Lock()

    @contextlib.contextmanager
    def transaction(self, *, write=False, create=False):
        with self.ledger() as ledger:
            if self._tables is None and not create:
                raise NoTablesError
            draft = copy.deepcopy(self._tables) or MemoryTables()
            draft.ledger = ledger
            yield draft
            del draft.ledger
            self._tables = draft

    @contextlib.contextmanager
    def ledger(self, *, write=False):
        with self._turn, self._statements.db:
            yield Ledger(self._statements)

    def revoke(self, subjects, record):
        with self.transaction(write=True) as tables:
            return erase_rows(tables, subjects, record)

    def compact(self):
        """It has no unused space."""

    def training_lock(self):
        return self._training

    def reset(self, half):
        if half == "tables":
            self._tables = None
        else:
            self._statements = MemoryStatements()

    def discard(self):
        self._tables = None
