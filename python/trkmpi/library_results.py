"""The library's results as NumPy arrays, without a copy. Their memory serves again once no array looks at it."""

import weakref
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from ctypes import c_int, c_size_t, c_void_p
from itertools import count
from types import SimpleNamespace
from typing import Any

import numpy as np

from trkmpi.arrays import Array
from trkmpi.library import DTYPES, Handle, library

# Rows of input, whose results take about 3 bytes each.
MOST_IDLE_ROWS, MOST_SPARE_ROWS = 1 << 29, 1 << 25


class Results(Handle):
    most_rows = 0  # of input, in any call that filled them


class Lease:
    """Every array of one call's results refers to this. When the last is gone, the results go back to their pool."""

    def __init__(self, results: Results, pool: "ResultsPool") -> None:
        self.results = results
        # Not __del__: in a cycle of garbage, the results would be destroyed as well as handed back.
        self.hand_back = weakref.finalize(self, hand_back, results, weakref.ref(pool))
        self.hand_back.atexit = False


def hand_back(results: Results, pool: "weakref.ref[ResultsPool]") -> None:
    """The latest are kept whatever their size: the pages of large ones cost a good part of a GPU's time to get."""
    if owner := pool():
        with suppress(IndexError):  # another thread took the last
            while results.most_rows * len(owner.idle) > MOST_IDLE_ROWS:
                owner.idle.popleft()
        owner.idle.append(results)


class ResultsPool:
    """It needs no lock, which a collection of garbage could meet while it is held."""

    def __init__(self, extras: int, most_idle: int) -> None:
        self._extras = extras
        self.idle: deque[Results] = deque(maxlen=most_idle)
        self.types: dict[str, int] = {}
        sample, kind = Results("results", extras), c_int()
        for index in count():
            if not (name := library().results_column_name(sample, index, kind)):
                break
            self.types[name.decode()] = kind.value

    def lease(self, rows: int) -> Lease:
        results = None
        with suppress(IndexError):
            results = self.idle.pop()
        if results is None or results.most_rows > 2 * rows + MOST_SPARE_ROWS:
            results = Results("results", self._extras)
        results.most_rows = max(results.most_rows, rows)
        return Lease(results, self)

    def close(self) -> None:
        self.idle = deque(maxlen=0)


class ResultColumns(Mapping[str, Array]):
    """By their names in the tracks file. An array is made when it is first asked for."""

    def __init__(self, lease: Lease, types: dict[str, int], own: dict[str, Array]) -> None:
        self._lease, self._types, self._arrays = lease, types, own

    def __getitem__(self, name: str) -> Array:
        if name not in self._arrays:
            self._arrays[name] = self._view(name, self._types[name])
        return self._arrays[name]

    def _view(self, name: str, kind: int) -> Array:
        values, rows, width = c_void_p(), c_size_t(), c_size_t()
        library().results_column(self._lease.results, name.encode(), kind, values, rows, width)
        shape = (rows.value, width.value) if width.value > 1 else (rows.value,)
        if not rows.value:
            return np.zeros(shape, DTYPES[kind])
        interface = {"version": 3, "shape": shape, "typestr": DTYPES[kind].str, "data": (values.value, False)}
        return np.asarray(SimpleNamespace(__array_interface__=interface, lease=self._lease))

    def __contains__(self, name: object) -> bool:
        return name in self._types or name in self._arrays

    def __iter__(self) -> Iterator[str]:
        return iter(self._types | self._arrays)

    def __len__(self) -> int:
        return len(self._types | self._arrays)

    def __reduce__(self) -> Any:
        return dict, (dict(self),)
