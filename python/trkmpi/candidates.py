"""Bare lists of hits, as another finder gives them, for a Tracker or for the program."""

import os
from collections.abc import Iterable

import h5py
import numpy as np
from numpy.typing import ArrayLike

from trkmpi.arrays import Array, Column, as_column, check_type
from trkmpi.events import OPTIONAL_COLUMNS_VERSION, EventsFile
from trkmpi.hdf5 import FormatError
from trkmpi.tracks_file import TracksFile

Lists = Iterable[ArrayLike]  # of one event: the hits of each candidate


def _columns(lists: Lists, dtype: str) -> list[Array]:
    return [as_column(f"the hits of candidate {i}", hits, Column(dtype)) for i, hits in enumerate(lists)]


def hit_lists(*events: Lists) -> dict[str, Array]:
    """Takes an argument for each event, whose hits are rows among its measurements. Gives what a Tracker takes."""
    by_event = [_columns(lists, "u4") for lists in events]
    tracks = [hits for lists in by_event for hits in lists]
    return {
        "events/track_offset": np.cumsum([0, *map(len, by_event)]),
        "tracks/hit_offset": np.cumsum([0, *map(len, tracks)]),
        "hits/measurement": np.concatenate([np.zeros(0, "u4"), *tracks]),
    }


def rows_of_hits(file: EventsFile, event: int, lists: Lists) -> list[Array]:
    """The same lists, with rows in place of the ids that the hits had before they were imported."""
    check_type("file", file, EventsFile)
    if file.version != OPTIONAL_COLUMNS_VERSION or "measurements/id" not in file.h5:
        raise FormatError(f"{file.path}: has no /measurements/id; only ready measurements are imported with their ids")
    ids = as_column("id", file.read("measurements/id", file.rows_of(event, "events/measurement_offset")), Column("u8"))
    wanted, order = _columns(lists, "u8"), np.argsort(ids)
    hits = np.concatenate([np.zeros(0, "u8"), *wanted])
    first, end = np.searchsorted(ids[order], hits, "left"), np.searchsorted(ids[order], hits, "right")
    for hit in np.flatnonzero(end - first != 1)[:1]:
        count = end[hit] - first[hit]
        raise ValueError(f"{file.path}: event {file.ids[event]} has {count} measurements with the id {hits[hit]}")
    return np.split(order[first], np.cumsum([len(each) for each in wanted], dtype=int))[:-1]


def write_hit_lists(
    path: str | os.PathLike[str], file: EventsFile, *events: Lists, first_event: int = 0, overwrite: bool = False
) -> None:
    """For `trkmpi score`, `refit` and `follow`. The lists are of consecutive events of `file`."""
    check_type("file", file, EventsFile)
    if os.path.lexists(path) and not overwrite:
        raise FileExistsError(f"{path} exists; pass overwrite=True to replace it")
    if not 0 <= first_event <= len(file) - len(events):
        raise IndexError(f"{file.path}: has {len(file)} events, not {len(events)} from row {first_event}")
    rows = first_event + np.arange(len(events))
    columns = {**hit_lists(*events), "events/id": file.ids[rows], "events/entry": rows}
    with h5py.File(path, "w" if overwrite else "x") as out:
        out.attrs.update(format=TracksFile.FORMAT, format_version=1)
        out.update(columns)
