"""What the two kinds of file have in common."""

from operator import index
from os import PathLike, fspath
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import h5py
import numpy as np

from trkmpi.arrays import Array as Array
from trkmpi.arrays import Column, as_column
from trkmpi.stored import has_chunks, is_whole

Self = TypeVar("Self", bound="File")


class FormatError(ValueError):
    """A file is not what it should be. The message names the file and the cause."""


def text_of(attribute: Any) -> str:
    """A string is stored as bytes or text, alone or in an array of one."""
    values = np.ravel(attribute).tolist()
    value = values[0] if len(values) == 1 else values
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def rows_in(dataset: h5py.Dataset, rows: slice) -> Array:
    kind = dataset.id.get_type()
    if kind.get_class() != h5py.h5t.INTEGER or kind.get_size() in (1, 2, 4, 8):
        return np.asarray(dataset[rows])
    values = np.empty((len(range(len(dataset))[rows]), *dataset.shape[1:]), "i8")  # NumPy lacks that width
    dataset.read_direct(values, rows)
    return values


class File:
    """An open file of events or tracks. `h5` reaches every dataset; len() is the number of events."""

    FORMAT: ClassVar[str]
    NEWEST_VERSION: ClassVar[int] = 1

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = fspath(path)
        self._opened: dict[str, tuple[h5py.Dataset, bool]] = {}  # each with whether it is whole
        if not Path(path).is_file():
            raise FileNotFoundError(f"{self.path}: no such file")
        try:
            self._h5 = h5py.File(path, "r")
        except OSError as error:
            raise FormatError(f"{self.path}: cannot be read as HDF5: {error}") from error
        try:
            self._check()
            self.ids = self.read_column("events/id", Column("u8"))
        except FormatError:
            self.close()
            raise

    @property
    def h5(self) -> h5py.File:
        if not self._h5:  # h5py would answer that it has no datasets
            raise ValueError(f"{self.path}: is closed; read it inside its `with` block, or open it again")
        return self._h5

    def _check(self) -> None:
        found = text_of(self.h5.attrs.get("format", "none"))
        if found != self.FORMAT:
            raise FormatError(f"{self.path}: is not a {self.FORMAT} file: its format is {found}")
        version, newest = self._attribute("format_version", None), self.NEWEST_VERSION
        self.version = version
        if not isinstance(version, int | float) or not 1 <= version <= newest:
            raise FormatError(f"{self.path}: has format version {version}; this package reads up to {newest}")

    def _attribute(self, name: str, default: Any) -> Any:
        values = np.ravel(self.h5.attrs.get(name, default)).tolist()
        return values[0] if len(values) == 1 else default

    def find(self, path: str) -> Any:
        """A group or a dataset, behind any link."""
        if path not in self.h5:
            raise FormatError(f"{self.path}: has no /{path}")
        try:
            return self.h5[path]
        except KeyError as error:
            raise FormatError(f"{self.path}: /{path} is a link that leads nowhere") from error

    def _open(self, dataset: str) -> tuple[h5py.Dataset, bool]:
        # A virtual dataset without an end must stop at its first gap, and not have zeros there.
        access = h5py.h5p.create(h5py.h5p.DATASET_ACCESS)
        access.set_virtual_view(h5py.h5d.VDS_FIRST_MISSING)
        if not isinstance(self.find(dataset), h5py.Dataset) or not self.find(dataset).shape:
            raise FormatError(f"{self.path}: /{dataset} is not an array")
        found = h5py.Dataset(h5py.h5d.open(self.h5.id, dataset.encode(), access), readonly=True)
        return found, is_whole(found)

    def read(self, dataset: str, rows: slice = slice(None)) -> Array:
        """As it is stored."""
        try:
            if dataset not in self._opened:
                self._opened[dataset] = self._open(dataset)
            found, whole = self._opened[dataset]
            if whole or has_chunks(found, rows):
                return rows_in(found, rows)
        except OSError as error:
            raise FormatError(f"{self.path}: /{dataset} cannot be read: {error}") from error
        raise FormatError(f"{self.path}: /{dataset} has rows that were never written, or whose source is missing")

    def read_column(self, dataset: str, column: Column, rows: slice = slice(None)) -> Array:
        """In the format's own type and shape, however it is stored."""
        values = self.read(dataset, rows)
        try:
            return as_column(f"/{dataset}" + (f" from row {rows.start} on" if rows.start else ""), values, column)
        except ValueError as error:
            raise FormatError(f"{self.path}: {error}") from None

    def read_table(self, group: str, columns: dict[str, Column], rows: slice = slice(None)) -> dict[str, Array]:
        """Leaves out the optional columns that the file lacks."""
        names = [name for name, column in columns.items() if column.required or f"{group}/{name}" in self.h5]
        return {name: self.read_column(f"{group}/{name}", columns[name], rows) for name in names}

    def row(self, event: int) -> int:
        """Checks an event's row. As in a list, a negative one counts from the end."""
        if not -len(self) <= index(event) < len(self):
            raise IndexError(f"{self.path}: has {len(self)} events, so none in row {event}")
        return index(event) % len(self)

    def rows_of(self, event: int, offsets: str) -> slice:
        """The rows that an event owns, by a dataset such as events/track_offset."""
        row = self.row(event)
        ends = self.read_column(offsets, Column("u8"), slice(row, row + 2)).tolist()
        if len(ends) < 2 or ends[1] < ends[0]:
            raise FormatError(f"{self.path}: /{offsets} is damaged: it does not rise from 0, event by event")
        return slice(*ends)

    def __len__(self) -> int:
        return len(self.ids)

    def close(self) -> None:
        self._opened.clear()
        self._h5.close()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
