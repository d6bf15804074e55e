"""Columns of equal length that are indexed as one array is."""

import dataclasses
import importlib
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any, ClassVar, TypeVar, overload

import numpy as np

from trkmpi.hdf5 import Array

Self = TypeVar("Self", bound="Table")
EXTRAS = {"pandas": "pandas", "awkward": "awkward", "uproot": "root", "pyarrow": "parquet"}


def optional_library(name: str) -> ModuleType:
    library = name.partition(".")[0]
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name not in (library, name):
            raise
        advice = f"{library} is not installed: `pip install {library}`, or the extra trkmpi[{EXTRAS[library]}], adds it"
        raise ModuleNotFoundError(advice, name=library) from None


def owners(counts: Array) -> Array:
    """For rows that come in runs of these lengths, the run of each."""
    return np.repeat(np.arange(len(counts)), counts)


def spans(first: Array, counts: Array) -> Array:
    """The rows of runs that start at `first`, one run after the other."""
    return np.asarray(np.repeat(first - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum()))


def split(names: str, values: Array | None) -> dict[str, Array]:
    """A name for each column of a two-dimensional array."""
    return {} if values is None else dict(zip(names.split(), values.T, strict=True))


class Table:
    """A mask, a slice or an array of rows gives a table of the same kind, an integer a Row, and a name a column.

    A subclass is a dataclass. Its fields that are arrays have one entry a row.
    """

    ALIGNED: ClassVar[tuple[str, ...]] = ()  # attributes that are tables with the same rows

    def __len__(self) -> int:
        raise NotImplementedError

    def to_dict(self) -> dict[str, Array]:
        """One-dimensional columns, as pandas, Awkward, ROOT and Parquet get them."""
        raise NotImplementedError

    def _named(self, names: str) -> dict[str, Array]:
        return {name: values for name in names.split() if (values := getattr(self, name)) is not None}

    def _take(self: Self, rows: Array) -> Self:
        own: Any = self
        columns = {field.name: getattr(self, field.name) for field in dataclasses.fields(own)}
        return type(self)(**{name: of[rows] if isinstance(of, np.ndarray) else of for name, of in columns.items()})

    def _column(self, name: str) -> Array:
        values = getattr(self, name, None)
        if isinstance(values, np.ndarray):
            return values
        columns = self.to_dict()
        if name not in columns:
            raise KeyError(f"{type(self).__name__} has no column {name!r}, but {', '.join(columns)}")
        return columns[name]

    def _rows(self, key: Any) -> Array:
        """Takes time by what is chosen, not by the table's length, so that a loop over rows stays linear."""
        kind, count = type(self).__name__, len(self)
        if isinstance(key, slice):
            return np.arange(*key.indices(count))
        rows = np.asarray(key)
        if isinstance(key, tuple) and rows.ndim == 2 and len(rows) == 1:  # as np.nonzero gives it
            rows = rows[0]
        elif isinstance(key, tuple) or rows.ndim != 1 or (rows.dtype.kind not in "biu" and rows.size):
            raise IndexError(f"{kind} takes an integer, a slice, a name, or one list of booleans or of integers")
        if rows.dtype == bool:
            if len(rows) != count:
                raise IndexError(f"the mask has {len(rows)} entries, but {kind} has {count} rows")
            return np.flatnonzero(rows)
        if len(outside := rows[(rows < -count) | (rows >= count)]):
            raise IndexError(f"{kind} has {count} rows, so no row {outside[0]}")
        return np.asarray(rows.astype(np.int64) % max(count, 1))

    @overload
    def __getitem__(self, key: str) -> Array: ...
    @overload
    def __getitem__(self, key: "int | np.integer[Any]") -> "Row": ...
    @overload
    def __getitem__(self: Self, key: slice | Array | Sequence[int]) -> Self: ...
    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self._column(key)
        if isinstance(key, int | np.integer) and not isinstance(key, bool):
            return Row(self._take(self._rows([key])))
        return self._take(self._rows(key))

    def __iter__(self) -> Iterator["Row"]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} rows of {', '.join(self[:0].to_dict())}>"

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each of these."""
        return optional_library("pandas").DataFrame(self.to_dict())

    def to_awkward(self) -> Any:
        """An array with a record for each row."""
        return optional_library("awkward").zip(self.to_dict())


def nested_by_event(records: Any, event: Array, events: range) -> Any:
    """A list for each event, even if it is empty, with its records in their order."""
    counts = np.bincount(event - events.start, minlength=len(events))
    return optional_library("awkward").unflatten(records[np.argsort(event, kind="stable")], counts)


class Row:
    """One row of a table: it has the table's attributes, with a value in place of each column."""

    def __init__(self, table: Table) -> None:
        self._table = table

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("_", "to_")):
            raise AttributeError(f"a single row has no {name}; table[[row]] is a table of that row")
        value = getattr(self._table, name)
        has_rows = isinstance(value, np.ndarray) or (name in self._table.ALIGNED and value is not None)
        return value[0] if has_rows else value

    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str):
            raise TypeError("a single row takes only a column's name; table[[row]] is a table of that row")
        return self._table[name][0]

    def __dir__(self) -> list[str]:
        return [name for name in dir(self._table) if not name.startswith(("_", "to_"))]

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={column[0]!s}" for name, column in self._table.to_dict().items())
        return f"<row of {type(self._table).__name__}: {values}>"
