"""Writes tracks and what belongs to them as flat tables, piece by piece, in ROOT's format or as Parquet."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, closing
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from trkmpi.arrays import Array, check_type
from trkmpi.table import optional_library
from trkmpi.tracks import Tracks

TABLES = ("events", "hits", "vertices", "particles", "tracks")  # the last one's file takes its name last
# The columns that hold a row of another table. A negative value stands for none.
LINKS = {
    "tracks": {"vertex": "vertices", "truth_particle": "particles"},
    "hits": {"track": "tracks", "particle": "particles"},
}
Flat = dict[str, Array]


class _RootFile:
    """A TTree for each table."""

    def __init__(self, path: Path, closer: ExitStack) -> None:
        uproot = optional_library("uproot")
        stream = closer.enter_context(path.open("w+b"))  # given a name, uproot would take parts of it for a URL's
        self._file = closer.enter_context(uproot.recreate(stream))
        self._trees: dict[str, Any] = {}

    @staticmethod
    def path_of(path: Path, table: str) -> Path:
        return path

    def append(self, table: str, columns: Flat) -> None:
        if table not in self._trees:
            self._trees[table] = self._file.mktree(table, {name: values.dtype for name, values in columns.items()})
        if _length(columns):
            self._trees[table].extend(columns)


class _ParquetFiles:
    """Such a file holds one table, so the others lie beside that of the tracks."""

    def __init__(self, path: Path, closer: ExitStack) -> None:
        self._arrow, self._parquet = optional_library("pyarrow"), optional_library("pyarrow.parquet")
        self._path, self._closer = path, closer
        self._writers: dict[str, Any] = {}

    @staticmethod
    def path_of(path: Path, table: str) -> Path:
        return path if table == "tracks" else path.with_suffix(f".{table}{path.suffix}")

    def append(self, table: str, columns: Flat) -> None:
        rows = self._arrow.table(columns)
        if table not in self._writers:
            stream = self._closer.enter_context(self.path_of(self._path, table).open("wb"))
            repeating = [name for name, values in columns.items() if values.dtype.kind != "f"]
            writer = self._parquet.ParquetWriter(stream, rows.schema, use_dictionary=repeating)
            self._writers[table] = self._closer.enter_context(closing(writer))
        if len(rows):
            self._writers[table].write_table(rows)


FORMATS: dict[str, type[_RootFile | _ParquetFiles]] = {".root": _RootFile, ".parquet": _ParquetFiles}


def _length(columns: Flat) -> int:
    return len(next(iter(columns.values())))


def _tables_of(tracks: Tracks, omit: Collection[str]) -> dict[str, Flat]:
    events: Flat = {"event": np.arange(tracks.events.start, tracks.events.stop)}
    for name in ("id", "input", "entry", "status", "limited"):
        if f"events/{name}" in tracks.columns:
            events["event_id" if name == "id" else name] = tracks.columns[f"events/{name}"]
    others = {name: getattr(tracks, name) for name in ("hits", "vertices", "particles") if name not in omit}
    tables = {name: table.to_dict() for name, table in others.items() if table is not None}
    return {"events": events, "tracks": tracks.to_dict(), **tables}


def _numbered_through(parts: Iterable[Tracks], omit: Collection[str]) -> Iterator[tuple[str, Flat]]:
    """The tables of each part, with rows that count from the first part's, and event numbers that go on rising."""
    written, next_event = dict.fromkeys(TABLES, 0), 0
    first: dict[str, list[str]] = {}
    for tracks in parts:
        check_type("what is written", tracks, Tracks)
        tables = _tables_of(tracks, omit)
        names = {table: sorted(columns) for table, columns in tables.items()}
        if names != (first := first or names):
            raise ValueError("the tracks do not all have the same tables and columns")
        shift = max(0, next_event - tracks.events.start)
        for table, columns in tables.items():
            for name, target in LINKS.get(table, {}).items():
                if name in columns:
                    columns[name] = np.where(columns[name] < 0, columns[name], columns[name] + written[target])
            if "event" in columns:
                columns["event"] = columns["event"] + shift
            yield table, columns
        next_event = tracks.events.stop + shift
        for table in TABLES[1:]:
            written[table] += len(tracks if table == "tracks" else getattr(tracks, table) or ())
    if not first:
        raise ValueError("there are no Tracks to write, not even empty ones")


def paths_of(path: Path) -> list[Path]:
    """All the files that an output of this name may have."""
    if path.suffix.lower() not in FORMATS:
        raise ValueError(f"{path}: the name must end in {' or '.join(FORMATS)}")
    return list(dict.fromkeys(FORMATS[path.suffix.lower()].path_of(path, table) for table in TABLES))


def _check_free(paths: list[Path], overwrite: bool) -> None:
    for path in reversed(paths):
        if path.is_dir():
            raise IsADirectoryError(f"{path} is a folder")
        if os.path.lexists(path) and not overwrite:
            raise FileExistsError(f"{path} exists; pass overwrite=True to replace it")


def write_tables(
    path: str | PathLike[str], tracks: Tracks | Iterable[Tracks], *, omit: Collection[str] = (), overwrite: bool = False
) -> None:
    """Writes a .root file, or .parquet files. Of several Tracks, only one at a time need be in memory.

    `omit` may name "hits", "vertices" and "particles". After an exception there is no new file.
    """
    target, omit = Path(path), [omit] if isinstance(omit, str) else omit
    if unknown := set(omit) - set(TABLES[1:-1]):
        raise ValueError(f"cannot omit {min(unknown)}, only {', '.join(TABLES[1:-1])}")
    paths = paths_of(target)
    _check_free(paths, overwrite)
    if not target.parent.is_dir():
        raise FileNotFoundError(f"{target}: its folder does not exist")
    with TemporaryDirectory(prefix=".trkmpi-", dir=target.parent) as drafts:
        with ExitStack() as closer:
            output = FORMATS[target.suffix.lower()](Path(drafts, target.name), closer)
            for table, columns in _numbered_through([tracks] if isinstance(tracks, Tracks) else tracks, omit):
                output.append(table, columns)
        _check_free(paths, overwrite)
        for final in paths:
            if (draft := Path(drafts, final.name)).exists():
                draft.replace(final)
            else:
                final.unlink(missing_ok=True)  # a table of the output that is replaced would pass for one of this
