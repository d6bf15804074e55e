"""What the two kinds of file have in common."""

from itertools import product
from os import PathLike, fspath
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import h5py
import numpy as np

from trkmpi.arrays import Array as Array
from trkmpi.arrays import Column, as_column

Self = TypeVar("Self", bound="File")


class FormatError(ValueError):
    """A file is not what it should be. The message names the file and the cause."""


def text_of(attribute: Any) -> str:
    """A string is stored as bytes or text, alone or in an array of one."""
    values = np.ravel(attribute).tolist()
    value = values[0] if len(values) == 1 else values
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def is_whole(dataset: h5py.Dataset) -> bool:
    """Whether all its values are stored; h5py gives zeros for those that are not."""
    if dataset.is_virtual:
        return all(has_source(dataset, source.file_name, source.dset_name) for source in dataset.virtual_sources())
    if dataset.chunks is None or dataset.size == 0:
        return bool(dataset.size == 0 or dataset.id.get_storage_size() > 0)
    return bool(dataset.id.get_num_chunks() >= np.prod(-(-np.array(dataset.shape) // dataset.chunks)))


def has_chunks(dataset: h5py.Dataset, rows: slice) -> bool:
    wanted = range(len(dataset))[rows]
    if dataset.chunks is None or not wanted:
        return not wanted
    step = dataset.chunks[0]
    across = (range(0, size, chunk) for size, chunk in zip(dataset.shape[1:], dataset.chunks[1:], strict=True))
    corners = product(range(wanted[0] // step * step, wanted[-1] + 1, step), *across)
    return all(dataset.id.get_chunk_info_by_coord(corner).byte_offset is not None for corner in corners)


def has_source(dataset: h5py.Dataset, name: str, inside: str) -> bool:
    own = Path(dataset.file.filename)
    places = [own] if name == "." else [own.parent / name, Path(name), own.parent / Path(name).name]
    for place in filter(Path.is_file, places):
        with h5py.File(place, "r") as source:
            return inside in source
    return False


class File:
    """An open file of events or tracks. `h5` reaches every dataset; len() is the number of events."""

    FORMAT: ClassVar[str]
    NEWEST_VERSION: ClassVar[int] = 1

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = fspath(path)
        self._whole: set[str] = set()
        if not Path(path).is_file():
            raise FileNotFoundError(f"{self.path}: no such file")
        try:
            self.h5 = h5py.File(path, "r")
        except OSError as error:
            raise FormatError(f"{self.path}: cannot be read as HDF5: {error}") from error
        try:
            self._check()
            self.ids = self.read("events/id")
        except FormatError:
            self.close()
            raise

    def _check(self) -> None:
        found = text_of(self.h5.attrs.get("format", "none"))
        if found != self.FORMAT:
            raise FormatError(f"{self.path}: is not a {self.FORMAT} file: its format is {found}")
        version, newest = self._attribute("format_version", None), self.NEWEST_VERSION
        self.version = version
        if version not in range(1, newest + 1):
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

    def read(self, dataset: str, rows: slice = slice(None)) -> Array:
        found = self.find(dataset)
        if dataset not in self._whole and is_whole(found):
            self._whole.add(dataset)
        if dataset not in self._whole and not has_chunks(found, rows):
            raise FormatError(f"{self.path}: /{dataset} has rows that were never written, or whose source is missing")
        return np.asarray(found[rows])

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
        if not -len(self) <= event < len(self):
            raise IndexError(f"{self.path}: has {len(self)} events, so none in row {event}")
        return event % len(self)

    def rows_of(self, event: int, offsets: str) -> slice:
        """The rows that an event owns, by a dataset such as events/track_offset."""
        row = self.row(event)
        first, end = self.read(offsets, slice(row, row + 2))
        return slice(int(first), int(end))

    def __len__(self) -> int:
        return len(self.ids)

    def close(self) -> None:
        self.h5.close()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
